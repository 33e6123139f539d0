// Lets the user watch and steer a job that works in a copy: growing files go to the origin, and
// files that appear at its top come in.
#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "stage/transfer.hpp"

namespace stagehand {

class Mirror {
 public:
  explicit Mirror(const Job& job);
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror() { stopped_ = true; }

 private:
  void run(const std::stop_token& stop);
  void send_growth();
  Result<> fetch_news();

  std::atomic<bool> stopped_ = false;
  Job job_;
  std::map<std::string, uint64_t> sizes_;  // of the files that the job has changed
  int64_t origin_changed_ = 0;
  std::map<std::string, FileInfo> news_;  // the latest that came in, as they were in the origin
  std::jthread thread_;
};

}  // namespace stagehand
