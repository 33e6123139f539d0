#include "gpu/node/gpu_holders.hpp"

#include <algorithm>

#include "slurm/hostlist.hpp"
#include "slurm/slurm_command.hpp"

namespace stagehand {
namespace {

std::string_view value_after(std::string_view line, std::string_view label) {
  const size_t start = line.find(label);
  if (start == std::string_view::npos) return "";
  line.remove_prefix(start + label.size());
  return line.substr(0, line.find(' '));
}

// From such as "gpu:a100(CNT:1)".
std::vector<Gres> counted_gpus(std::string_view list) {
  std::vector<Gres> gpus;
  for (const auto& item : split(list, ",")) {
    const std::string_view count = value_after(item, "(CNT:");
    const std::vector<Gres> named = parse_gres(item.substr(0, item.find('(')) + ":1");
    if (count.empty() || named.empty() || named[0].name != "gpu") continue;
    gpus.push_back(
        {"gpu", named[0].type, to_integer(count.substr(0, count.find(')'))).value_or(0)});
  }
  return gpus;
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
      Tenant& tenant = tenants[node][place->second];
      tenant.claims.push_back(gpu_indexes(value_after(line, " GRES=")));
      tenant.counted = counted_gpus(value_after(line, " GRES="));
    }
  }
  return tenants;
}

std::vector<const Tenant*> holders_of(const std::vector<GpuSlot>& slots,
                                      const std::vector<Tenant>& tenants) {
  std::vector<const Tenant*> holders(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].used) holders[i] = holder_of(tenants, i);
  }
  for (const auto& tenant : tenants) {
    if (tenant.claims.size() != 1) continue;
    for (Gres gres : tenant.counted) {
      for (size_t i = 0; i < slots.size() && gres.count > 0; ++i) {
        const bool fits = gres.type.empty() || gres.type == slots[i].type;
        if (!slots[i].used || holders[i] != nullptr || !fits) continue;
        holders[i] = &tenant;
        --gres.count;
      }
    }
  }
  return holders;
}

}  // namespace stagehand
