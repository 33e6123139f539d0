// Bringing inputs into scratch.
#pragma once

#include "script/path_hints.hpp"
#include "stage/in/cache.hpp"
#include "stage/selection.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// Copies the inputs, and enters them in the index. The caller holds the workspace's lock.
Result<Staged> stage_inputs(const Job& job, const std::vector<Spec>& specs,
                            const Environment& environment, Safety safety);

// "staged 3 files (1.5 MiB) into PATH in 0.1 s".
std::string opening_line(const Context& context, const Staged& staged, double seconds);

// Fills an empty scratch as the plan asks, and says so.
Result<> prepare_scratch(const Job& job, const Environment& environment,
                         const std::vector<Spec>& also, const PathHints& path_hints);

// On a job's several nodes, the inputs and checkpoints that are each node's own come afterwards.
Result<> stage_own_inputs(const Job& job, const Environment& environment);

}  // namespace stagehand
