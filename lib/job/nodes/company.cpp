#include "job/nodes/company.hpp"

#include <algorithm>

#include "slurm/hostlist.hpp"
#include "store/requests.hpp"

namespace stagehand {

Company company_of(const TaskRequest& request, const Plan& plan) {
  const Environment& environment = request.environment;
  const int64_t components = to_integer(environment.get("SLURM_HET_SIZE")).value_or(1);
  const Strings step = expand_hostlist(environment.get("SLURM_STEP_NODELIST"));
  std::vector<Party> parties;
  for (int index = 0; index < components && components > 1; ++index)
    parties.push_back(
        {expand_hostlist(environment.get(text("SLURM_JOB_NODELIST_HET_GROUP_{}", index))), index});
  if (request.owner != kWholeJob) parties = {{step}};
  if (parties.empty()) parties = {{expand_hostlist(environment.get("SLURM_JOB_NODELIST"))}};

  Company company;
  for (const auto& party : parties)
    company.order.insert(company.order.end(), party.nodes.begin(), party.nodes.end());
  company.nodes = std::max<int64_t>(std::ssize(company.order), 1);
  if (!plan.scratch || company.nodes == 1) return {};
  // Without a script, a node that needs no files can make its scratch when its task starts.
  const bool has_files = !plan.inputs.empty() || !plan.checkpoints.empty() ||
                         plan.starts_in_scratch() || plan.environments;
  const bool can_lead =
      request.is_script ||
      (has_files && components == 1 && !environment.find(variable::kScratch) && !step.empty());
  if (!can_lead) return company;
  company.is_led = !request.is_script && step[0] != request.node;
  if (company.is_led) return company;
  std::erase(parties[0].nodes, request.node);
  std::ranges::copy_if(parties, std::back_inserter(company.others),
                       [](const Party& party) { return !party.nodes.empty(); });
  return company;
}

}  // namespace stagehand
