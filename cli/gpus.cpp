// stagehand gpus: what the cluster's GPUs are, and who has them.
#include <algorithm>

#include "cli/command.hpp"
#include "cli/gpus/table.hpp"
#include "cli/json.hpp"
#include "sys/messages.hpp"
#include "sys/units.hpp"

namespace stagehand::cli {
namespace {

Json as_json(const GpuStatus& gpu) {
  const auto arch = gpu.model.arch();
  Json entry{{"node", gpu.node->name},
             {"index", gpu.index},
             {"type", gpu.node->slots[gpu.index].type},
             {"model", gpu.model.name},
             {"arch", arch ? Json(arch->name()) : Json()},
             {"memory", gpu.model.memory > 0 ? Json(gpu.model.memory) : Json()},
             {"partitions", gpu.node->description.partitions},
             {"state", gpu.state},
             {"user", nullptr},
             {"job", nullptr},
             {"seconds_left", nullptr}};
  if (gpu.holder == nullptr) return entry;
  entry["user"] = gpu.holder->user;
  entry["job"] = gpu.holder->job;
  if (const auto left = parse_time(gpu.holder->time_left)) entry["seconds_left"] = left->count();
  return entry;
}

Json as_json(const GpuOverview& overview) {
  Json gpus = Json::array();
  for (const auto& gpu : overview.gpus) gpus.push_back(as_json(gpu));
  Json partitions = Json::array();
  for (const auto& [name, partition] : overview.partitions) {
    partitions.push_back({{"name", name},
                          {"free", partition.free},
                          {"total", partition.total},
                          {"free_models", partition.free_models}});
  }
  return {{"gpus", std::move(gpus)}, {"partitions", std::move(partitions)}};
}

Colour colour_for(const Environment& environment) {
  const bool wanted = isatty(STDOUT_FILENO) != 0 && environment.get("NO_COLOR").empty() &&
                      environment.get("TERM") != "dumb";
  return wanted ? Colour::on : Colour::off;
}

// sinfo prints nothing for a partition that does not exist.
Result<> check_partitions(const std::string& named, const GpuOverview& overview) {
  for (const auto& name : split(named, ",")) {
    if (overview.partitions.contains(name)) continue;
    const auto cluster = ask_cluster();
    if (!cluster || cluster->partitions.empty() || cluster->partitions.contains(name)) continue;
    Strings known;
    for (const auto& partition : cluster->partitions) known.push_back(partition.first);
    return fail("there is no partition {}; the nearest is {}", excerpt(name), nearest(name, known));
  }
  return {};
}

Tenants tenants_of(const std::vector<GpuNode>& nodes) {
  const auto is_busy = [](const GpuNode& n) {
    return std::ranges::any_of(n.slots, &GpuSlot::used);
  };
  if (std::ranges::none_of(nodes, is_busy)) return {};
  auto tenants = ask_tenants();
  if (tenants) return *std::move(tenants);
  warn("cannot find out who is using the GPUs: " + tenants.error().message);
  return {};
}

Result<int> show_gpus(const Call& call) {
  const GpuSettings settings = TRY(call.config()).gpu;
  const std::string named = call.get("PARTITION");
  const std::vector<GpuNode> nodes = TRY(ask_gpu_nodes(named));
  const Tenants tenants = tenants_of(nodes);
  const GpuOverview overview = overview_of(nodes, tenants, settings);
  if (const auto known = check_partitions(named, overview); !known) {
    return wrong_call(known.error().message);
  }
  if (call.has("json")) {
    print_json(as_json(overview));
  } else if (overview.gpus.empty()) {
    print_line(text("There are no GPUs in {}.", named.empty() ? "the cluster" : named));
  } else {
    const std::string tables = gpu_tables(overview, colour_for(Environment::of_process()));
    best_effort(write_all(STDOUT_FILENO, tables, "standard output"));
  }
  return kSuccess;
}

}  // namespace

Subcommand gpus_command() {
  return {"gpus",
          "Show each GPU, who holds it and for how long, and the free ones in each partition",
          "  stagehand gpus\n"
          "  stagehand gpus dept_gpu,any_gpu\n"
          "  stagehand gpus --json",
          {{Parameter::Kind::optional_operand, "PARTITION",
            "Show only these partitions, separated by commas"},
           json_flag()},
          show_gpus};
}

}  // namespace stagehand::cli
