// The life of a run, on the user's side. It is the same under every root, and for "stagehand run".
//
//   opened -> staging -> running -> returned -> released
//                           |         ^  |
//                           +-----> held <+
#pragma once

#include "job/held_notes.hpp"
#include "stage/results/delivery.hpp"
#include "store/keeping.hpp"

namespace stagehand {

// No phase means that the run's record could not be read, or not be locked.
Fate decide(std::optional<Phase> phase, const Delivery& delivery);

// The phase, with the context loaded if the job has started. Damage to any part is an error.
Result<RunState> recall(Workspace& workspace);

// For a context that cannot be loaded.
Result<> recall_layout(Workspace& workspace);

// Whether staging has failed for the state of the node's disk.
bool is_disk_fault(const Error& failure);

// One task on the node calls `stage`, and the others wait here for it. If it fails, those of the
// same step fail with no message, and a later step tries again.
inline constexpr int kAlreadySaid = EALREADY;
Result<> stage_once(Workspace& workspace, const std::string& step,
                    const std::function<Result<>()>& stage);

struct Conclusion {
  Fate fate = Fate::hold;
  bool failed = false;  // worth exit code 74
  bool scratch_is_missing = false;
  Hold hold = Hold::undelivered;
};

// Returns the results. The supervisor, the epilog and gc all call this. Only the first says the
// closing line; the others speak only if they have news.
Conclusion conclude(const Job& job);
// The same for destinations that hang: all goes to scratch.rescue_dir.
Fate conclude_by_rescue(const Job& job);

// Empties a scratch for good.
Result<> release(const Workspace& workspace);

}  // namespace stagehand
