#include "cli/policy/script.hpp"

#include <config.h>

#include <set>

#include "gpu/models/compatibility.hpp"
#include "slurm/installed_policy.hpp"
#include "slurm/release.hpp"
#include "sys/identity.hpp"
#include "sys/record.hpp"
#include "sys/units.hpp"

namespace stagehand::cli {
namespace {

struct Module {
  std::string_view name;
  std::string_view source;
};

std::vector<Module> modules() {
  return {
#include "policy/modules.inc"
  };
}

// A local `require`, so that the site's script keeps Lua's own.
constexpr std::string_view kLoader = R"(local modules, loaded = {}, {}
local function require(name)
  loaded[name] = loaded[name] or modules[name]()
  return loaded[name]
end
)";

// The only way for outside text into the script: a literal with no byte that could end it.
std::string lua(std::string_view value) {
  std::string literal = "\"";
  for (const char letter : value) {
    const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    if (plain) {
      literal += letter;
    } else {
      literal += text("\\{:03}", static_cast<unsigned>(static_cast<unsigned char>(letter)));
    }
  }
  return literal + '"';
}

std::string lua(const std::string& value) { return lua(std::string_view(value)); }
std::string lua(int64_t value) { return std::to_string(value); }
std::string lua(bool value) { return value ? "true" : "false"; }

template <class T>
std::string lua(const std::vector<T>& values) {
  Strings items;
  for (const auto& value : values) items.push_back(lua(value));
  return "{" + join(items, ", ") + "}";
}

// One entry on each line, so that two scripts can be compared.
std::string lua_lines(const Strings& entries) {
  std::string table = "{";
  for (const auto& entry : entries) {
    for (const auto& line : split(entry + ",", "\n")) table += "\n  " + line;
  }
  return table + (entries.empty() ? "}" : "\n}");
}

std::string entry(std::string_view key, std::string_view value) {
  return text("[{}] = {}", lua(key), value);
}

std::string lua(const PolicyScope& scope) {
  Strings entries;
  for (const auto& [name, setting] : scope.settings) {
    entries.push_back(
        entry(name, std::visit([](const auto& value) { return lua(value); }, setting.value)));
  }
  return lua_lines(entries);
}

// The rules of compatibility stay in C++: Lua gets the answer for every name.
std::string lua(Arch chip) {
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
  for (const Arch chip : chips) entries.push_back(entry(chip.name(), lua(chip)));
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
  add("min_nodes", number(own("MinNodes")));
  add("max_cpus", number(own("MaxCPUsPerNode")));
  const Strings by_gpu = split(own("JobDefaults") + "," + controller.get("JobDefaults"), ",");
  add("memory_per_gpu", number(value_in(by_gpu, "DefMemPerGPU").value_or("")));
  add("cpus_per_gpu", number(value_in(by_gpu, "DefCpuPerGPU").value_or("")));
  return "{" + join(entries, ", ") + "}";
}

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
                        "tmp_disk = {}, gres = {}",
                        lua(node.partitions), node.cpus, threads,
                        by_socket ? threads * node.cores : threads, node.memory, node.tmp_disk,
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

std::string lua(const AccountingLimits& limits) {
  std::string table = "{";
  for (const auto& [key, value] : limits.numbers) table += text("{} = {}, ", key, value);
  if (!limits.qos.empty()) table += text("qos = {}, ", lua(limits.qos));
  return table + (limits.over_partition ? "over_partition = true}" : "}");
}

template <class T>
std::string lua(const std::map<std::string, T>& values) {
  Strings entries;
  for (const auto& [name, value] : values) entries.push_back(entry(name, lua(value)));
  return lua_lines(entries);
}

template <class Visit>
void each_scope(const PolicySettings& settings, const Visit& visit) {
  visit("policy", settings.site);
  for (const auto& [name, scope] : settings.partitions) visit("policy.partitions." + name, scope);
  for (const auto& [name, scope] : settings.by_account) visit("policy.by_account." + name, scope);
  for (const auto& [name, scope] : settings.by_qos) visit("policy.by_qos." + name, scope);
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
  Strings exempt;
  each_scope(site.config.policy, [&](const std::string& /*name*/, const PolicyScope& scope) {
    for (const auto& [key, setting] : scope.settings) {
      if (const auto* names = std::get_if<Strings>(&setting.value);
          names != nullptr && key.ends_with(".users"))
        exempt.insert(exempt.end(), names->begin(), names->end());
    }
  });
  const Accounting& known = *site.accounting;
  return lua_lines({"enforced = " + lua(known.enforced), "parents = " + lua(known.parents),
                    "qos = " + lua(known.qos), "associations = " + lua(known.associations),
                    "operators = " + by_uid(known.operators), "users = " + by_uid(exempt)});
}

Strings lua_settings(const PolicySettings& settings) {
  return {"settings = " + lua(settings.site), "partitions = " + lua(settings.partitions),
          "by_account = " + lua(settings.by_account), "by_qos = " + lua(settings.by_qos)};
}

std::string gres_prefix(const PolicySite& site) {
  return std::string(Release::in_text(site.controller.get("SLURM_VERSION"))
                         .value_or(Release::built_for())
                         .gres_prefix());
}

// As the class Site in policy/partitions.lua.
std::string lua(const PolicySite& site) {
  const PolicySettings& settings = site.config.policy;
  Strings entries = lua_settings(settings);
  entries.insert(entries.end(),
                 {"gres_prefix = " + lua(gres_prefix(site)), "cluster = " + lua_cluster(site),
                  "accounting = " + lua_accounting(site)});
  if (!settings.site_script.empty()) {
    entries.push_back(text("site_script = {{path = {}, source = {}}}", lua(settings.site_script),
                           lua(site.site_script_source)));
  }
  return lua_lines(entries);
}

std::string lua_places(const PolicySettings& settings) {
  Strings entries;
  const auto add = [&](const std::string& name, const PolicyScope& scope) {
    entries.push_back(entry(name, lua(scope.place)));
    for (const auto& [key, setting] : scope.settings) {
      entries.push_back(entry(text("{}.{}", name, key), lua(setting.place)));
    }
  };
  each_scope(settings, add);
  return lua_lines(entries);
}

enum class Purpose : uint8_t { controller, install };

std::string bundle(Purpose purpose) {
  std::string code(kLoader);
  for (const auto& [name, source] : modules()) {
    if (purpose == Purpose::controller && name.starts_with("install.")) continue;
    code += text("\nmodules[{}] = function()\n{}end\n", lua(name), source);
  }
  return code;
}

}  // namespace

std::string policy_script(const PolicySite& site) {
  const std::string code = "-- stagehand " PACKAGE_VERSION "\n" + bundle(Purpose::controller);
  const std::string rest = text(
      "-- Edits are lost: change stagehand.yaml and run it again. See "
      "stagehand-policy(8).\n\nlocal site = {}\n\n{}\n"
      "require(\"hooks\").install(site, require(\"rules\"))\n",
      lua(site), code);
  const PolicyOrigin origin{site.config.path,
                            site.yaml,
                            site.site_script_source,
                            digest(join(lua_settings(site.config.policy), "")),
                            digest(lua_cluster(site)),
                            digest(lua_accounting(site)),
                            gres_prefix(site),
                            digest(code),
                            digest(rest)};
  return text("{}\n-- {}{}", kPolicyFirstLine, encode_record(origin), rest);
}

Result<PolicyOrigin> origin_of(std::string_view script) {
  const size_t start = std::min(kPolicyFirstLine.size() + 4, script.size());
  const size_t end = script.find('\n', start) + 1;
  auto origin = decode_record<PolicyOrigin>(script.substr(start, std::max(end, start) - start), "");
  if (!origin || origin->whole != digest(script.substr(end)))
    return fail("it is older than this stagehand, or has been edited");
  return origin;
}

bool knows_node(std::string_view script, const std::string& node) {
  return script.find(lua(node)) != std::string_view::npos;
}

std::string policy_trial(const PolicySite& site, std::string_view script) {
  return text(R"({}
local warnings = require("install.review").warnings({}, require("rules"), {})
require("install.trial").load({})
return table.concat(warnings, "\n")
)",
              bundle(Purpose::install), lua(site), lua_places(site.config.policy), lua(script));
}

std::string policy_audit(const PolicySite& site, const std::vector<QueuedArray>& arrays) {
  Strings entries;
  for (const auto& array : arrays) {
    Strings fields{entry("array_inx", lua(text("1-{}%{}", array.tasks, array.throttle))),
                   entry("user_id", lua(array.user_id)),
                   entry("shared", array.exclusive ? "0" : "nil")};
    for (const auto& [name, value] : array.request) fields.push_back(entry(name, lua(value)));
    entries.push_back(text("{{id = {}, stages = {}, job_desc = {{{}}}}}", lua(array.id),
                           lua(array.stages), join(fields, ", ")));
  }
  return text("{}\nreturn table.concat(require(\"install.audit\").excess({}, {}), \"\\n\")\n",
              bundle(Purpose::install), lua(site), lua_lines(entries));
}

std::string policy_replay(const PolicySite& site, std::string_view jobs) {
  return text(
      "{}\nslurm = {{reservations = {{}}}}\nreturn "
      "table.concat(require(\"install.replay\").events({}, require(\"rules\"), {}), \"\\n\")\n",
      bundle(Purpose::install), lua(site), lua(jobs));
}

}  // namespace stagehand::cli
