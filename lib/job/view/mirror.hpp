// Keeps the copy of an origin and the real directory in step while the job runs, at a small and
// bounded cost to the file server.
#pragma once

#include <map>
#include <set>
#include <thread>

#include "stage/transfer.hpp"
#include "sync/poll.hpp"

namespace stagehand {

class Mirror {
 public:
  explicit Mirror(const Job& job);
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  // Abandons what is under way, and looks once more where the origin is.
  ~Mirror();

 private:
  void run(const std::stop_token& stop);
  Result<Fd> take_turn();
  [[nodiscard]] uint64_t fingerprint() const;
  Result<> send_changes();
  bool is_due(const IndexEntry& base, const FileInfo& info, bool is_open);
  Result<> fetch_changes();
  void tell(const Strings& notes);

  std::atomic<bool> stopped_ = false;
  Workspace workspace_;  // its own, since the origin's path may change
  Job job_;
  Dir origin_;
  Index index_;
  RemotePoll poll_;
  uint64_t sent_fingerprint_ = 0;
  bool has_late_renames_ = false;
  Strings open_;                        // files that were sent while they were open
  Clock::time_point next_large_;        // from when a large file may be sent
  std::mutex mutex_;                    // for the next two
  std::map<std::string, int> waited_;   // how many looks in a row have found a name new or changed
  std::map<std::string, int> waiting_;  // the same, with this look
  Strings said_;
  std::jthread thread_;
};

}  // namespace stagehand
