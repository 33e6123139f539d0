// What a job is told about its results.
#pragma once

#include "job/held_notes.hpp"
#include "stage/results/delivery.hpp"

namespace stagehand {

// "returned 3 files (1.5 MiB) to PATH in 0.1 s", or why nothing was.
std::string closing_line(const Context& context, const Delivery& delivery);
// After the first look, only what is new is said.
void report_delivery(const Context& context, const Delivery& delivery, bool is_first);
// To syslog too.
void report_problem(const Context& context, const std::string& message);
// Says where held results are and how to get them, and leaves a note for "stagehand recover".
void announce_hold(const Job& job, std::string_view what, const std::string& place,
                   Hold hold = Hold::undelivered);

// For a run that stays held: brings its note up to date, and tells a user who has not been told.
// Until then, root does not delete the results for room.
void renew_hold(const Job& job, Hold hold);

// Points the caller's standard error at the job's output file, if it has one.
void speak_to_job(const Context& context);

}  // namespace stagehand
