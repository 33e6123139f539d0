// What each file in scratch held when it last matched its twin elsewhere: when it was staged, or
// returned by a job that went on. By it, a change shows that left no trace in the file's times, and
// a file that only grew is told from one that was rewritten.
//
// work/baselines is a row of fixed records, only appended to. Of those for one name, the last
// counts.
#pragma once

#include <mutex>
#include <vector>

#include "sys/dir.hpp"

namespace stagehand {

struct Baseline {
  enum class Kind : uint64_t {
    whole,      // the twin held exactly this
    untimed,    // the same, and the file may change with no change of its times
    appended,   // the twin has the file up to here, perhaps among others' lines
    appending,  // the same, and the next bytes were about to go to `offset` there
  };

  uint64_t name = 0;   // key_of its path in scratch
  uint64_t twin = 0;   // key_of the twin's path; 0 if it has none any more
  uint64_t inode = 0;  // in scratch; 0 for any
  uint64_t size = 0;
  uint64_t sum = 0;
  uint64_t offset = 0;
  Kind kind = Kind::whole;

  [[nodiscard]] bool is_whole() const { return kind == Kind::whole || kind == Kind::untimed; }
};

uint64_t key_of(std::string_view path);

// Safe for threads. Between processes, the workspace's lock guards it.
class Baselines {
 public:
  explicit Baselines(const Dir& work) : work_(work) {}

  // Those that are added later do not show until the next load.
  Result<> load();
  [[nodiscard]] std::optional<Baseline> latest(std::string_view name) const;
  [[nodiscard]] std::optional<Baseline> latest_whole(std::string_view name) const;

  void add(const Baseline& baseline);
  // If they cannot be stored all are dropped, since one that is out of date would repeat an append.
  Result<> flush(bool durably = false);

 private:
  Result<> write_pending(bool durably);

  const Dir& work_;
  std::vector<Baseline> stored_;  // by name, and then in order
  std::mutex mutex_;
  std::vector<Baseline> pending_;
  bool dropped_ = false;
};

}  // namespace stagehand
