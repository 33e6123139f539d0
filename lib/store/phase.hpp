// How far a run has come. It is the contents of work/phase, so that a file which is missing or cut
// short is an error, and never reads as an early phase.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

inline constexpr const char* kPhaseName = "phase";

enum class Phase : uint8_t {
  opened,    // root has made the run
  staging,   // the inputs are on their way, or could not be had; no command has started
  running,   // a command may have written in scratch
  returned,  // the results have been handed over; steps that lingered may have added more
  held,      // scratch has something that exists nowhere else
  released,  // the user has emptied scratch for good
};
inline Strings names_of(Phase /*any*/) {
  return {"opened", "staging", "running", "returned", "held", "released"};
}

inline bool has_started(Phase phase) { return phase != Phase::opened && phase != Phase::staging; }
inline bool may_have_results(Phase phase) { return has_started(phase) && phase != Phase::released; }

struct RunState {
  Phase phase = Phase::opened;
  uint64_t manifest = 0;  // before format 3: its length when the inputs were in
  std::string refused{};  // the step whose staging failed
  // The user has been told that what the index calls delivered is theirs, to move or delete.
  bool handed_over = false;
  std::string layout{};  // a second copy, by which the scratch is found if the context is lost

  static void members(auto& self, auto each) {
    each("phase", self.phase);
    each("manifest", self.manifest);
    each("refused", self.refused);
    each("handed_over", self.handed_over);
    each("layout", self.layout);
  }
};

// `run` is the run's directory. The user can fake the answer, and then loses only their own files.
Result<RunState> read_run_state(const std::string& run);
Result<> write_run_state(const Dir& work, const RunState& state);

}  // namespace stagehand
