#include "cli/policy/script.hpp"

#include <config.h>
#include <grp.h>

#include "cli/policy/literal.hpp"
#include "slurm/installed_policy.hpp"
#include "sys/identity.hpp"
#include "sys/record.hpp"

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

std::string lua_places(const PolicySettings& settings) {
  Strings entries;
  for (const auto& [name, scope] : settings.scopes()) {
    entries.push_back(entry(name, lua(scope->place)));
    for (const auto& [key, setting] : scope->settings)
      entries.push_back(entry(text("{}.{}", name, key), lua(setting.place)));
  }
  return lua_lines(entries);
}

// As Names in policy/install/review.lua. A lookup that fails casts no doubt.
std::string lua_system_names(const PolicySite& site) {
  std::map<std::string, bool> users;
  std::map<std::string, bool> groups;
  for (const auto& name : names_for("user", site.config.policy, site.rule_sources)) {
    const auto account = to_integer(name) ? account_of(*to_integer(name)) : account_named(name);
    users[name] = account || account.error().code != ENOENT;
  }
  for (const auto& name : names_for("group", site.config.policy, site.rule_sources))
    groups[name] = getgrnam(name.c_str()) != nullptr;
  return text("{{users = {}, groups = {}}}", lua(users), lua(groups));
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
      lua_site(site), code);
  const PolicyOrigin origin{
      site.config.path,
      site.yaml,
      site.site_script_source,
      site.rule_sources,
      digest(join(lua_settings(site.config.policy), "")),
      digest(lua_cluster(site)),
      digest(lua_accounting(site) + lua_groups(site) + site.controller.get("StateSaveLocation")),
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
local site, trial = {}, require("install.trial")
local rules, mentions = trial.rules(site, require("rules"))
local warnings = require("install.review").warnings(site, rules, {}, {}, mentions)
trial.load({})
return table.concat(warnings, "\n")
)",
              bundle(Purpose::install), lua_site(site), lua_places(site.config.policy),
              lua_system_names(site), lua(script));
}

std::string policy_audit(const PolicySite& site, const std::vector<QueuedArray>& arrays) {
  Strings entries;
  for (const auto& array : arrays) {
    Strings fields{entry("array_inx", lua(text("1-{}%{}", array.tasks, array.throttle))),
                   entry("user_id", lua(array.user_id)),
                   entry("shared", array.exclusive ? "0" : "nil")};
    for (const auto& [name, value] : array.request) fields.push_back(entry(name, lua(value)));
    entries.push_back(text("{{id = {}, job_desc = {{{}}}}}", lua(array.id), join(fields, ", ")));
  }
  return text("{}\nreturn table.concat(require(\"install.audit\").excess({}, {}), \"\\n\")\n",
              bundle(Purpose::install), lua_site(site), lua_lines(entries));
}

std::string policy_replay(const PolicySite& site, std::string_view jobs) {
  return text(R"({}
local site = {}
local rules = require("install.trial").rules(site, require("rules"))
return table.concat(require("install.replay").events(site, rules, {}, {}, {}), "\n")
)",
              bundle(Purpose::install), lua_site(site), lua_part_list(site),
              lua(site.counts_gpus()), lua(jobs));
}

}  // namespace stagehand::cli
