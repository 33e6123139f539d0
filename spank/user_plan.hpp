// A task's plan, on its node. The plugin parses one nowhere else there.
#pragma once

#include "spank/root_step.hpp"

namespace stagehand::spank {

// All that the plugin knows of a plan.
struct PlanSummary {
  std::string encoded;  // for the program
  bool stages = false;
  bool needs_scratch = false;
  bool has_checkpoints = false;
  bool reserves_room = false;
  bool checks_gpu = false;
  bool mismatch_is_fatal = false;

  static void members(auto& self, auto each) {
    each("plan", self.encoded);
    each("stages", self.stages);
    each("needs", self.needs_scratch);
    each("checkpoints", self.has_checkpoints);
    each("reserves", self.reserves_room);
    each("gpu", self.checks_gpu);
    each("fatal", self.mismatch_is_fatal);
  }
};

// From the environment that the step came with. A task that has kept CAP_SYS_ADMIN leaves the
// parsing to a child that has no capability.
Result<PlanSummary> read_plan(const Step& step, uint32_t job);

// The step's options are not meant for the jobs and steps that it starts.
void consume_options(spank_t handle);

}  // namespace stagehand::spank
