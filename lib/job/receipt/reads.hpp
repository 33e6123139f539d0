// Where a job waits for small files, or for files that it has read before.
#pragma once

#include <map>
#include <set>

#include "sys/file_calls.hpp"

namespace stagehand {

struct Waits {
  int64_t samples = 0;
  Clock::duration time{};

  Waits& operator+=(const Waits& more) {
    samples += more.samples;
    time += more.time;
    return *this;
  }
};

using WaitsByPath = std::map<std::string, Waits>;

class ReadTally {
 public:
  // A sample stands for the time since the last one, which its busy threads share.
  void add(const FileActivity& activity, Clock::duration time);

  WaitsByPath waits;
  std::set<std::string> written;  // directories

 private:
  bool is_read_again(const FileCall& call);

  // The offsets between which each process has been seen in a large file.
  std::map<std::string, std::map<int64_t, std::pair<int64_t, int64_t>>> spans_;
};

// Whether that is a real part of a job's time, and no chance of the sampling.
bool is_significant(const Waits& waits, Clock::duration elapsed);

enum class Fit : uint8_t {
  too_wide,  // only what is below it can be staged
  any,
  whole,  // it is staged all or not at all
};

// The narrowest paths that cover most of the waits: a directory where they are spread over many of
// its names, and otherwise the few names. It asks only about paths that many waits lie in.
WaitsByPath places_of(const WaitsByPath& waits,
                      const std::function<Fit(const std::string&)>& fit_of);

}  // namespace stagehand
