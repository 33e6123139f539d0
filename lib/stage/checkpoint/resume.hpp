// What a requeued job gets back: the list ORIGIN/.stagehand-JOBID of all that it has delivered.
#pragma once

#include <mutex>

#include "copy/listing.hpp"
#include "stage/workspace.hpp"

namespace stagehand {

// Notes deliveries in the workspace, from which the list is made. Safe for threads.
class ResumeLog {
 public:
  explicit ResumeLog(const Workspace& workspace);
  void add(std::string_view name, std::string_view path);

 private:
  Fd file_;
  std::mutex mutex_;
};

std::string resume_list_name(const Context& context);

// From where each file was delivered to its place in scratch. Empty on a job's first run.
Result<std::vector<Route>> routes_to_resume(const Workspace& workspace);
// Adds this run's deliveries to the list, and shows older runs that there is a newer one.
Result<> publish_resume_list(const Workspace& workspace);

// What comes after a run that has ended.
enum class Sequel : uint8_t { unknown, requeue, none };
// Brings the list up to date while the job may run again, and removes it when it will not.
void settle_resume_list(const Workspace& workspace, Sequel sequel);
// Whether a later run of the job has started, as when this node was given up for dead.
bool is_superseded(const Context& context);

}  // namespace stagehand
