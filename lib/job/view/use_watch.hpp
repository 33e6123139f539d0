// Watches, with inotify, which parts of its environments a job opens.
#pragma once

#include <map>
#include <thread>

#include "job/view/overlays.hpp"
#include "stage/environment_use.hpp"

namespace stagehand {

class UseWatch {
 public:
  // The overlays must not be attached yet.
  UseWatch(const Workspace& workspace, const Overlays& overlays);
  UseWatch(const UseWatch&) = delete;
  UseWatch& operator=(const UseWatch&) = delete;
  // Notes in the user's home what it has seen.
  ~UseWatch();

 private:
  struct Watched {
    std::string prefix;
    std::map<std::string, uint64_t> parts{};  // of the copy, with how many names each has
    std::set<std::string> used{};

    void use(std::string_view name);
    [[nodiscard]] Observation observation(bool is_complete) const;
  };
  struct Watch {
    size_t environment;
    std::string part;
    bool is_passthrough = false;
    std::set<std::string> large_files{};  // in that directory, which have yet to be opened
  };

  void watch_copy(const CacheVersion& version, const std::string& seen_at);
  void watch_passthroughs(const CacheVersion& version);
  bool add(const std::string& path, Watch watch);
  void read_events();

  const Context& context_;
  Fd events_;
  Pipe stop_;
  std::vector<Watched> environments_;
  std::mutex mutex_;  // while watches are added
  std::map<int, Watch> watches_;
  bool has_overflowed_ = false;
  std::jthread reader_;
};

}  // namespace stagehand
