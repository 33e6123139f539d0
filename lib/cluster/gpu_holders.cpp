#include "cluster/gpu_holders.hpp"

#include <algorithm>

#include "cluster/gpu_nodes.hpp"
#include "cluster/slurm_command.hpp"
#include "gpu/hostlist.hpp"

namespace stagehand {
namespace {

std::string_view value_after(std::string_view line, std::string_view label) {
  const size_t start = line.find(label);
  if (start == std::string_view::npos) return "";
  line.remove_prefix(start + label.size());
  return line.substr(0, line.find(' '));
}

}  // namespace

// Only scontrol gives indexes, and it prints users' text unescaped. So who is on which node comes
// from columns of squeue that no user writes, and scontrol only chooses among those jobs.
Result<Tenants> ask_tenants() {
  Tenants tenants;
  std::map<std::pair<std::string, std::string>, size_t> places;  // by job and node
  for (auto& row : TRY(ask_queue({"JobID", "JobArrayID", "UserName", "TimeLeft", "NodeList"},
                                 {"--states=RUNNING,CONFIGURING,COMPLETING,SUSPENDED,STOPPED"}))) {
    for (const auto& node : expand_hostlist(row["NodeList"])) {
      places[{row["JobID"], node}] = tenants[node].size();
      tenants[node].push_back({row["JobArrayID"], row["UserName"], row["TimeLeft"]});
    }
  }
  if (tenants.empty()) return tenants;
  std::string job;
  for (const auto& line : TRY(ask_slurm({"scontrol", "--all", "--details", "show", "job"}))) {
    if (line.starts_with("JobId=")) job = value_after(line, "JobId=");
    if (!line.starts_with("     Nodes=")) continue;
    for (const auto& node : expand_hostlist(value_after(line, "Nodes="))) {
      const auto place = places.find({job, node});
      if (place == places.end()) continue;
      tenants[node][place->second].claims.push_back(gpu_indexes(value_after(line, " GRES=")));
    }
  }
  return tenants;
}

const Tenant* holder_of(const std::vector<Tenant>& tenants, size_t index) {
  const auto has_it = [&](const auto& claim) { return std::ranges::count(claim, index) > 0; };
  std::vector<const Tenant*> sure;
  std::vector<const Tenant*> possible;
  for (const auto& tenant : tenants) {
    if (!tenant.claims.empty() && std::ranges::none_of(tenant.claims, has_it)) continue;
    (tenant.claims.size() == 1 ? sure : possible).push_back(&tenant);
  }
  const auto& best = sure.empty() ? possible : sure;
  return best.size() == 1 ? best[0] : nullptr;
}

}  // namespace stagehand
