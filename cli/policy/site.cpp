#include "cli/policy/site.hpp"

#include <set>

#include "cli/policy/literal.hpp"
#include "gpu/models/compatibility.hpp"
#include "slurm/release.hpp"
#include "sys/identity.hpp"
#include "sys/units.hpp"

namespace stagehand::cli {
namespace {

std::string lua_scope(const PolicyScope& scope) {
  return lua_map(scope.settings, [](const PolicySetting& setting) {
    return std::visit([](const auto& value) { return lua(value); }, setting.value);
  });
}

// The rules of compatibility stay in C++: Lua gets the answer for every name.
std::string lua_chip(Arch chip) {
  Strings runs;
  for (int number = chip.kind == Arch::Kind::amd ? chip.number : 20; number <= chip.number;
       ++number) {
    for (const auto kind : {Arch::Kind::cubin, Arch::Kind::ptx, Arch::Kind::amd}) {
      for (const char suffix : {'\0', 'a', 'f'}) {
        const Arch code{kind, number, suffix};
        if (runs_on(code, chip)) add_once(runs, code.name() + " = true");
      }
    }
  }
  return text("{{name = {}, runs = {{{}}}}}", lua(chip.name()), join(runs, ", "));
}

std::string lua_gres(const ClusterNode& node, const GpuSettings& settings) {
  Strings entries;
  for (const auto& gres : node.gres) {
    const GpuModel model = gpu_model_of(node, gres, settings);
    Strings chips;
    for (const Arch chip : model.candidates) chips.push_back("chips." + chip.name());
    entries.push_back(
        text("{{name = {}, type = {}, count = {}, model = {}, memory = {}, chips = {{{}}}}}",
             lua(gres.name), lua(gres.type), gres.count, lua(model.name), model.memory / kMebibyte,
             join(chips, ", ")));
  }
  return "{" + join(entries, ", ") + "}";
}

std::string lua_chips(const Cluster& cluster, const GpuSettings& settings) {
  std::set<Arch> chips;
  for (const auto& [name, node] : cluster.nodes) {
    for (const auto& gres : node.gres) {
      for (const Arch chip : gpu_model_of(node, gres, settings).candidates) chips.insert(chip);
    }
  }
  Strings entries;
  for (const Arch chip : chips) entries.push_back(entry(chip.name(), lua_chip(chip)));
  return lua_lines(entries);
}

// As the class SlurmDefaults. A partition's own replace the cluster's.
std::string lua_defaults(const ClusterPartition& partition, const SlurmSettings& controller) {
  const auto own = [&](const char* key) { return value_in(partition.words, key).value_or(""); };
  const auto number = [](const std::string& typed) { return to_integer(typed).value_or(0); };
  const bool has_own = number(own("DefMemPerCPU")) + number(own("DefMemPerNode")) > 0;
  Strings entries;
  const auto add = [&](const char* name, int64_t value) {
    if (value > 0) entries.push_back(text("{} = {}", name, value));
  };
  add("memory_per_cpu", number(has_own ? own("DefMemPerCPU") : controller.get("DefMemPerCPU")));
  add("memory_per_node", number(has_own ? own("DefMemPerNode") : controller.get("DefMemPerNode")));
  const bool has_own_most = number(own("MaxMemPerCPU")) + number(own("MaxMemPerNode")) > 0;
  add("max_memory_per_cpu",
      number(has_own_most ? own("MaxMemPerCPU") : controller.get("MaxMemPerCPU")));
  add("min_nodes", number(own("MinNodes")));
  add("max_cpus", number(own("MaxCPUsPerNode")));
  const Strings by_gpu = split(own("JobDefaults") + "," + controller.get("JobDefaults"), ",");
  add("memory_per_gpu", number(value_in(by_gpu, "DefMemPerGPU").value_or("")));
  add("cpus_per_gpu", number(value_in(by_gpu, "DefCpuPerGPU").value_or("")));
  return "{" + join(entries, ", ") + "}";
}

std::string lua_limits(const AccountingLimits& limits) {
  Strings fields;
  for (const auto& [key, value] : limits.numbers) fields.push_back(text("{} = {}", key, value));
  for (const auto& [key, value] : limits.names) fields.push_back(text("{} = {}", key, lua(value)));
  for (const auto& flag : limits.flags) fields.push_back(flag + " = true");
  return "{" + join(fields, ", ") + "}";
}

std::string lua_source(const std::string& path, const std::string& source) {
  return text("{{path = {}, source = {}}}", lua(path), lua(source));
}

}  // namespace

std::string lua_cluster(const PolicySite& site) {
  if (!site.cluster) return "nil";
  Strings partitions;
  for (const auto& [name, partition] : site.cluster->partitions) {
    partitions.push_back(
        entry(name, text("{{exclusive = {}, qos = {}, defaults = {}}}", lua(partition.exclusive),
                         lua(value_in(partition.words, "QoS").value_or("")),
                         lua_defaults(partition, site.controller))));
  }
  const bool by_socket = holds(lower(site.controller.get("SelectTypeParameters")), "cr_socket");
  std::map<std::string, Strings> names_by_facts;
  for (const auto& [name, node] : site.cluster->nodes) {
    // A node may count its cores as CPUs.
    const int64_t threads =
        node.cpus == node.sockets * node.cores * node.threads ? node.threads : 1;
    names_by_facts[text("partitions = {}, cpus = {}, threads = {}, grain = {}, memory = {}, "
                        "tmp_disk = {}, features = {}, gres = {}",
                        lua(node.partitions), node.cpus, threads,
                        by_socket ? threads * node.cores : threads, node.memory, node.tmp_disk,
                        lua(text(",{},", join(node.features, ","))),
                        lua_gres(node, site.config.gpu))]
        .push_back(name);
  }
  Strings groups;
  for (const auto& [facts, names] : names_by_facts)
    groups.push_back(text("{{{}, names = {}}}", facts, lua(names)));
  return text("(function(chips) return {} end)({})",
              lua_lines({"partitions = " + lua_lines(partitions), "nodes = " + lua_lines(groups)}),
              lua_chips(*site.cluster, site.config.gpu));
}

// Slurm gives only the uid of whoever updates a job.
std::string lua_accounting(const PolicySite& site) {
  if (!site.accounting) return "nil";
  const auto by_uid = [](const Strings& names) {
    std::map<std::string, std::string> found;
    for (const auto& name : names) {
      if (const auto account = account_named(name)) found[std::to_string(account->user)] = name;
    }
    return lua(found);
  };
  const Accounting& known = *site.accounting;
  return lua_lines({"enforced = " + lua(known.enforced),
                    "needs_association = " + lua(known.needs_association),
                    "parents = " + lua(known.parents), "qos = " + lua_map(known.qos, lua_limits),
                    "associations = " + lua_map(known.associations, lua_limits),
                    "operators = " + by_uid(known.operators),
                    "users = " + by_uid(names_for("user", site.config.policy, site.rule_sources))});
}

std::string lua_groups(const PolicySite& site) {
  if (!site.groups) return "nil";
  return lua_lines(
      {"names = " + lua(site.groups->names), "members = " + lua(site.groups->members)});
}

Strings lua_settings(const PolicySettings& settings) {
  return {"settings = " + lua_scope(settings.site),
          "partitions = " + lua_map(settings.partitions, lua_scope),
          "by_account = " + lua_map(settings.by_account, lua_scope),
          "by_qos = " + lua_map(settings.by_qos, lua_scope)};
}

std::string gres_prefix(const PolicySite& site) {
  return std::string(Release::in_text(site.controller.get("SLURM_VERSION"))
                         .value_or(Release::built_for())
                         .gres_prefix());
}

std::string lua_site(const PolicySite& site) {
  const PolicySettings& settings = site.config.policy;
  Strings files;
  for (size_t i = 0; i < site.rule_sources.size(); ++i)
    files.push_back(lua_source(settings.rule_files.at(i), site.rule_sources[i]));
  Strings entries = lua_settings(settings);
  entries.insert(entries.end(),
                 {"gres_prefix = " + lua(gres_prefix(site)),
                  "state_dir = " + lua(site.controller.get("StateSaveLocation")),
                  "cluster = " + lua_cluster(site), "accounting = " + lua_accounting(site),
                  "groups = " + lua_groups(site), "rule_files = " + lua_lines(files)});
  if (!settings.site_script.empty())
    entries.push_back("site_script = " + lua_source(settings.site_script, site.site_script_source));
  return lua_lines(entries);
}

std::string lua_part_list(const PolicySite& site) {
  return lua_map(site.cluster.value_or(Cluster{}).partitions,
                 [](const ClusterPartition& partition) {
                   const auto shown = [&](const char* key) {
                     return value_in(partition.words, key).value_or("");
                   };
                   Strings fields{text("flag_default = {}", shown("Default") == "YES" ? 1 : 0)};
                   for (const auto& [key, field] :
                        {std::pair{"MaxTime", "max_time"}, {"DefaultTime", "default_time"}}) {
                     if (const auto time = parse_time(shown(key)))
                       fields.push_back(text("{} = {}", field, time->count() / 60));
                   }
                   for (const auto& [key, field] : {std::pair{"MaxNodes", "max_nodes"},
                                                    {"TotalNodes", "total_nodes"},
                                                    {"MaxMemPerNode", "max_mem_per_node"},
                                                    {"MaxMemPerCPU", "max_mem_per_cpu"}}) {
                     if (const auto number = to_integer(shown(key)))
                       fields.push_back(text("{} = {}", field, *number));
                   }
                   for (const auto& [key, field] : {std::pair{"AllowAccounts", "allow_accounts"},
                                                    {"DenyAccounts", "deny_accounts"},
                                                    {"AllowQos", "allow_qos"},
                                                    {"DenyQos", "deny_qos"}})
                     fields.push_back(text("{} = {}", field, lua(shown(key))));
                   return "{" + join(fields, ", ") + "}";
                 });
}

}  // namespace stagehand::cli
