#include "cli/policy/script.hpp"

#include <config.h>

#include <set>

#include "gpu/models/compatibility.hpp"
#include "slurm/installed_policy.hpp"
#include "sys/dir.hpp"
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

std::string lua(const Cluster& cluster, const GpuSettings& settings) {
  Strings partitions;
  for (const auto& [name, partition] : cluster.partitions) {
    partitions.push_back(entry(name, text("{{exclusive = {}}}", lua(partition.exclusive))));
  }
  std::map<std::string, Strings> names_by_facts;
  for (const auto& [name, node] : cluster.nodes) {
    const std::string facts =
        text("partitions = {}, cpus = {}, memory = {}, tmp_disk = {}, gres = {}, features = {}",
             lua(node.partitions), node.cpus, node.memory, node.tmp_disk, lua_gres(node, settings),
             lua(node.features));
    names_by_facts[facts].push_back(name);
  }
  Strings groups;
  for (const auto& [facts, names] : names_by_facts) {
    groups.push_back(text("{{{}, names = {}}}", facts, lua(names)));
  }
  return lua_lines({"partitions = " + lua_lines(partitions), "nodes = " + lua_lines(groups)});
}

// As the class Site in policy/partitions.lua.
std::string lua(const PolicySite& site) {
  Strings partitions;
  for (const auto& [name, scope] : site.settings.partitions) {
    partitions.push_back(entry(name, lua(scope)));
  }
  Strings entries{"settings = " + lua(site.settings.site), "partitions = " + lua_lines(partitions)};
  entries.push_back("gres_prefix = " + lua(site.release.gres_prefix()));
  if (site.cluster) {
    entries.push_back(text("cluster = (function(chips) return {} end)({})",
                           lua(*site.cluster, site.gpu), lua_chips(*site.cluster, site.gpu)));
  }
  if (!site.settings.site_script.empty()) {
    entries.push_back(text("site_script = {{path = {}, source = {}}}",
                           lua(site.settings.site_script), lua(site.site_script_source)));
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
  add("policy", settings.site);
  for (const auto& [name, scope] : settings.partitions) add("policy.partitions." + name, scope);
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

Result<std::string> read_site_script(const std::string& path, const std::string& output) {
  if (path.empty()) return "";
  const auto source = read_file(path);
  if (!source) return within("policy.site_script", source.error());
  if (is_policy_script(*source) || real_path(path).value_or(path) == output) {
    return fail(
        "policy.site_script: {} is the policy's own file; name a copy of the site's rules, "
        "such as job_submit.site.lua",
        path);
  }
  return *source;
}

// Each key of the site's table starts a line, with two blanks before it.
std::map<std::string, std::string> parts_of(std::string_view script) {
  std::map<std::string, std::string> parts;
  std::string part = "code";
  bool in_table = false;
  for (const auto& line : split(script, "\r\n")) {
    if (in_table && line == "}") part = "code";
    in_table = in_table ? line != "}" : line == "local site = {";
    const size_t end = line.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", 2);
    if (in_table && line.starts_with("  ") && end > 2) part = line.substr(2, end - 2);
    parts[part] += line;
  }
  return parts;
}

}  // namespace

Result<PolicySite> policy_site(const Config& config, const SlurmSettings& controller,
                               const std::string& output) {
  std::string source = TRY(read_site_script(config.policy.site_script, output));
  return PolicySite{
      config.policy, std::nullopt, std::move(source), config.gpu,
      Release::in_text(controller.get("SLURM_VERSION")).value_or(Release::built_for())};
}

std::string policy_script(const PolicySite& site) {
  return text(
      "{}\n-- Edits are lost: change stagehand.yaml and run it again. See stagehand-policy(8).\n"
      "-- stagehand " PACKAGE_VERSION
      "\n\nlocal site = {}\n\n{}\nrequire(\"hooks\").install(site, require(\"rules\"))\n",
      kPolicyFirstLine, lua(site), bundle(Purpose::controller));
}

Strings parts_that_differ(std::string_view script, std::string_view other) {
  auto ours = parts_of(script);
  auto theirs = parts_of(other);
  for (const auto& part : theirs) ours[part.first];
  Strings names;
  for (const auto& [name, contents] : ours) {
    if (contents != theirs[name]) names.push_back(name);
  }
  return names;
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
              bundle(Purpose::install), lua(site), lua_places(site.settings), lua(script));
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

}  // namespace stagehand::cli
