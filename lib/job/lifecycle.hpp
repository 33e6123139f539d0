// The end of a run, as the user: return the results, and say what happened.
#pragma once

#include "stage/out/delivery.hpp"

namespace stagehand {

struct Conclusion {
  bool failed = false;  // worth exit code 74
  bool hold = false;    // scratch has something that exists nowhere else
};

// The supervisor, the epilog and gc all call this. Only the first says the closing line; the
// others speak only if they have news.
Conclusion conclude(const Job& job);

// Copies what has not been delivered to scratch.rescue_dir. Gives whether all of it is there now.
// The caller holds the workspace's lock.
bool rescue(const Job& job, std::string_view why);

// Delivers a held run for its user, to its own destinations or else to a directory. Gives whether
// nothing is left.
bool recover(const Job& job, const std::string& directory);

// "returned 3 files (1.5 MiB) to PATH in 0.1 s", or why nothing was.
std::string closing_line(const Context& context, const Delivery& delivery);

// Says where held results are, and how to get them.
void announce_hold(const Job& job, std::string_view what);

}  // namespace stagehand
