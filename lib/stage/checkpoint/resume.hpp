// What a requeued job gets back: the list ORIGIN/.stagehand-JOBID of all that it has delivered.
#pragma once

#include "copy/listing.hpp"
#include "stage/workspace.hpp"

namespace stagehand {

std::string resume_list_name(const Context& context);

// From where each file was delivered to its place in scratch. Empty on a job's first run.
Result<std::vector<Route>> routes_to_resume(const Workspace& workspace);
// Adds this run's deliveries to the list, and shows older runs that there is a newer one.
Result<> publish_resume_list(const Workspace& workspace);
// For a batch script that starts: a list that is not from an earlier run is an earlier job's.
void drop_stale_resume_list(const Context& context);

// What comes after a run that has ended. The first to know of a requeue has the last word.
enum class WillRequeue : uint8_t { unknown, yes, no };
// Brings the list up to date while the job may run again, and removes it when it will not.
void settle_resume_list(const Workspace& workspace, WillRequeue will_requeue);
// Whether a later run of the job has started, as when this node was given up for dead.
bool is_superseded(const Context& context);

}  // namespace stagehand
