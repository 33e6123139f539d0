// The job arrays in the queue, and their throttles.
#pragma once

#include <map>
#include <vector>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

inline constexpr std::string_view kWaiver = "stagehand:waived";

struct QueuedArray {
  std::string id;
  std::string one_task;  // the job id of a task that waits, if any does
  bool waits = false;
  int64_t user_id = 0;
  int64_t tasks = 0;     // that run or wait
  int64_t throttle = 0;  // 0 is none
  bool exclusive = false;
  std::map<std::string, std::string> request;  // by the names that job_submit.lua knows
};

// Arrays that have no waiver, once for each different request among the tasks that wait or, if none
// does, among those that run. The account is left
// out, and the throttle may be missing: see confirm_array.
Result<std::vector<QueuedArray>> ask_arrays();
// Fills those in. An account may be any text, so it is never read beside other jobs' fields.
Result<> confirm_array(QueuedArray& array);

Result<> set_throttle(QueuedArray array, int64_t throttle);

// For a job, or all tasks of an array.
Result<> waive_job(const std::string& id);

}  // namespace stagehand
