// A user's held results, as the notes in their home tell of them.
#pragma once

#include "cli/json.hpp"
#include "job/held_notes.hpp"

namespace stagehand::cli {

std::vector<HeldNote> own_notes();
// For root, who reads each home as its user. It warns of those that do not answer.
std::vector<HeldNote> notes_of_all();

// With `prints`, as a table too. The note of a job that is still in the queue is passed over.
Json held_results(const std::vector<HeldNote>& notes, bool prints);

}  // namespace stagehand::cli
