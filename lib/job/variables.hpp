// Gathering a run's context from the process of its first task, and what tasks are told of it.
#pragma once

#include "stage/workspace.hpp"

namespace stagehand {

// Everything but the scratch, which may not exist yet.
Context gather_context(const Plan& plan, const Run& run, std::string origin,
                       const Environment& environment);

// Keeps the variables that the plan and these specs will need when the job's environment is gone.
void remember_variables(Context& context, const std::vector<Spec>& specs,
                        const Environment& environment);

// The $TMPDIR that the job came with. A step inherits one in its caller's scratch instead, which
// may be on another node.
std::string given_tmpdir(const Environment& environment);
// $STAGE_DIR, $TMPDIR and the other variables that lead a task to its run.
Environment job_variables(const Workspace& workspace);
// The variables that have Apptainer and Singularity show the scratch and the cache in a container,
// where the job needs those.
Environment container_variables(const Workspace& workspace, const Environment& environment);
void add_variables(Environment& environment, const Environment& more);

}  // namespace stagehand
