// What a task's command needs from the origin.
#pragma once

#include "job/role.hpp"
#include "script/path_hints.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// The paths that the command or its script names.
PathHints read_command(const TaskRequest& request, const Role& role, const Context& context,
                       Environment environment);

// The command of an srun, if it is a file in the origin that is named by a relative path.
std::vector<Spec> command_as_input(const TaskRequest& request, const Role& role,
                                   const Context& context);

// For a task that starts in scratch: stages that file, unless it is there. One that lies outside
// the origin, or is excluded, runs where it is; the result is then its path, and otherwise empty.
Result<std::string> bring_command(const Job& job, const TaskRequest& request, const Role& role);

}  // namespace stagehand
