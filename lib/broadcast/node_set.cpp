#include "broadcast/node_set.hpp"

#include <algorithm>

#include "slurm/hostlist.hpp"
#include "store/requests.hpp"

namespace stagehand {

NodeSet node_set_of(const TaskRequest& request, const Plan& plan) {
  const Environment& environment = request.environment;
  // A job inherits these variables from a heterogeneous one that submitted it.
  const std::string job = environment.get("SLURM_JOB_ID");
  const bool is_own = environment.find("SLURM_JOB_ID_HET_GROUP_0").value_or(job) == job;
  const int64_t groups = is_own ? to_integer(environment.get("SLURM_HET_SIZE")).value_or(1) : 1;
  const Strings step = expand_hostlist(environment.get("SLURM_STEP_NODELIST"));
  std::vector<Component> components;
  for (int index = 0; index < groups && groups > 1; ++index)
    components.push_back(
        {expand_hostlist(environment.get(text("SLURM_JOB_NODELIST_HET_GROUP_{}", index))), index});
  if (request.owner != kWholeJob) components = {{step}};
  if (components.empty()) components = {{expand_hostlist(environment.get("SLURM_JOB_NODELIST"))}};

  NodeSet set;
  for (const auto& component : components)
    set.all.insert(set.all.end(), component.nodes.begin(), component.nodes.end());
  // The tasks of a heterogeneous srun are not told the nodes of each part.
  if (set.all.empty() && !request.is_batch) set.all = step;
  if (!plan.scratch || set.all.size() < 2) return {};
  // Without a script, a node that needs no files can make its scratch when its task starts.
  const bool has_files = !plan.inputs.empty() || !plan.checkpoints.empty() ||
                         plan.starts_in_scratch() || plan.caches();
  const bool can_lead =
      request.is_script ||
      (has_files && groups == 1 && !environment.find(variable::kScratch) && !step.empty());
  if (!can_lead) return set;
  set.is_led = !request.is_script && step[0] != request.node;
  if (set.is_led) return set;
  std::erase(components[0].nodes, request.node);
  std::ranges::copy_if(components, std::back_inserter(set.others),
                       [](const Component& component) { return !component.nodes.empty(); });
  return set;
}

}  // namespace stagehand
