#include "config/policy_settings.hpp"

#include <algorithm>

#include "sys/units.hpp"

namespace stagehand {
namespace {

using Value = PolicySetting::Value;
using Keys = std::vector<YamlNode::Key>;
using ReadValue = Result<Value> (*)(const YamlNode&);

constexpr int64_t kLargestCount = 4'000'000;  // the longest array that Slurm allows

Failure zero_limit(const YamlNode& node) {
  return node.error("it must be more than 0; write 'off' for none");
}

Result<Value> action(const YamlNode& node) {
  std::string word = lower(trim(TRY(node.scalar())));
  if (has({"fix", "warn", "reject", "off"}, word)) return word;
  return node.error(excerpt(node.value) + " is not one of fix, warn, reject and off");
}

Result<Value> count(const YamlNode& node) {
  if (node.says_none()) return false;
  if (to_integer(trim(node.value)) == 0) return zero_limit(node);
  return TRY(node.integer(1, kLargestCount));
}

Result<Value> megabytes(const YamlNode& node) {
  if (node.says_none()) return false;
  const uint64_t bytes = TRY(node.parsed(parse_size));
  if (bytes == 0) return zero_limit(node);
  return static_cast<int64_t>((bytes + kMebibyte - 1) / kMebibyte);
}

Result<Value> minutes(const YamlNode& node) {
  if (node.says_none()) return false;
  const Seconds time = TRY(node.parsed(parse_time));
  if (time == 0s) return zero_limit(node);
  return static_cast<int64_t>(std::chrono::ceil<std::chrono::minutes>(time).count());
}

Result<Value> yes_or_no(const YamlNode& node) { return TRY(node.parsed(parse_switch)); }

Result<Value> names(const YamlNode& node) {
  return node.says_none() ? Strings{} : TRY(node.strings());
}

Result<Value> allowed_accounts(const YamlNode& node) {
  if (has({"off", "any"}, lower(trim(node.value)))) return false;
  if (node.says_none()) return node.error("write 'all' to let every account in, or [] for none");
  Strings accounts = TRY(node.strings());
  // As in Slurm's AllowAccounts.
  if (std::ranges::any_of(accounts, [](const auto& name) { return lower(name) == "all"; }))
    return false;
  return accounts;
}

Result<> check_partition_name(const YamlNode& node, std::string_view name) {
  if (!name.empty() && name.find_first_of(", \t\r\n") == std::string_view::npos) return {};
  return node.error(excerpt(name) + " is not the name of one partition");
}

Result<Value> partition_name(const YamlNode& node) {
  if (node.says_none()) return false;
  TRY(check_partition_name(node, TRY(node.scalar())));
  return node.value;
}

Result<Value> slurm_name(const YamlNode& node) {
  if (node.says_none()) return false;
  std::string name = TRY(node.scalar());
  if (name.empty() || name.find_first_of(" \t\r\n,:=&|()[]*") != std::string::npos)
    return node.error(excerpt(name) + " is not one name");
  return name;
}

Result<Value> mode(const YamlNode& node) {
  std::string word = lower(trim(TRY(node.scalar())));
  if (has({"warn", "enforce"}, word)) return word;
  return node.error(excerpt(node.value) + " is neither warn nor enforce");
}

// Makes the readers that fill one scope.
class ScopeKeys {
 public:
  explicit ScopeKeys(PolicyScope& scope) : scope_(scope) {}

  [[nodiscard]] Keys all() const {
    return {
        rule("array",
             {{"max_running", count}, {"max_running_gpu", count}, {"max_running_staging", count}}),
        rule("memory", {{"default", megabytes},
                        {"default_per_cpu", megabytes},
                        {"default_per_gpu", megabytes},
                        {"max_per_node", megabytes},
                        {"max_per_cpu", megabytes},
                        {"max_per_gpu", megabytes},
                        {"overflow_partition", partition_name}}),
        rule("time", {{"default", minutes}, {"max", minutes}}),
        rule("interactive", {{"max_time", minutes}}),
        rule("gpu", {{"required", yes_or_no},
                     {"max_per_job", count},
                     {"max_cpus_per_gpu", count},
                     {"default_partition", partition_name}}),
        or_bare(rule("accounts", {{"allow", allowed_accounts}}),
                setting("accounts.", "allow", allowed_accounts)),
        preemptible(),
        rule("nodelist", {}),
        group("scratch", common_keys("scratch.", {{"gres", slurm_name}})),
        group("placement", common_keys("placement.", {})),
        exemptions(""),
        setting("", "mode", mode),
    };
  }

  [[nodiscard]] YamlNode::Key setting(const std::string& prefix, const std::string& name,
                                      ReadValue read) const {
    return {name,
            [&scope = scope_, dotted = prefix + name, read](const YamlNode& node) -> Result<> {
              Value value = TRY(read(node));
              const auto* list = std::get_if<Strings>(&value);
              std::string typed = list != nullptr ? text("[{}]", join(*list, ", ")) : node.value;
              scope.settings[dotted] = {std::move(value), node.place, std::move(typed)};
              return {};
            }};
  }

 private:
  // A rule whose one main value may stand in place of its map.
  static YamlNode::Key or_bare(const YamlNode::Key& whole, const YamlNode::Key& bare) {
    return {whole.name, [whole, bare](const YamlNode& node) {
              return (node.kind == YamlNode::Kind::map ? whole : bare).read(node);
            }};
  }

  // Settings for the advice mark a partition as preemptible too.
  [[nodiscard]] YamlNode::Key preemptible() const {
    const auto marked = [](const YamlNode& node) -> Result<Value> {
      return node.kind == YamlNode::Kind::map ? true : yes_or_no(node);
    };
    return {"preemptible",
            [mark = setting("preemptible.", "applies", marked),
             rest = rule("preemptible", {{"longer_than", minutes}})](const YamlNode& node) {
              return node.kind == YamlNode::Kind::map
                         ? rest.read(node).and_then([&] { return mark.read(node); })
                         : mark.read(node);
            }};
  }

  static YamlNode::Key group(const std::string& name, Keys keys) {
    return {name, [keys = std::move(keys)](const YamlNode& node) { return node.read_keys(keys); }};
  }

  [[nodiscard]] YamlNode::Key exemptions(const std::string& rule_prefix) const {
    const std::string prefix = rule_prefix + "exempt.";
    return group("exempt", {setting(prefix, "users", names), setting(prefix, "accounts", names),
                            setting(prefix, "groups", names), setting(prefix, "qos", names)});
  }

  using OwnKeys = std::initializer_list<std::pair<const char*, ReadValue>>;

  [[nodiscard]] Keys common_keys(const std::string& prefix, OwnKeys own) const {
    Keys keys{setting(prefix, "action", action), exemptions(prefix)};
    for (const auto& [key, read] : own) keys.push_back(setting(prefix, key, read));
    return keys;
  }

  // A service, which does what the job itself asks for, has no mode.
  [[nodiscard]] YamlNode::Key rule(const std::string& name, OwnKeys own) const {
    Keys keys = common_keys(name + ".", own);
    keys.push_back(setting(name + ".", "mode", mode));
    return group(name, std::move(keys));
  }

  PolicyScope& scope_;
};

Result<std::string> parse_script_path(std::string_view typed) {
  if (!typed.starts_with('/')) return fail("{} is not an absolute path", excerpt(typed));
  return std::string(typed);
}

Result<> read_rule_files(const YamlNode& node, Strings& paths) {
  for (const auto& typed : node.says_none() ? Strings{} : TRY(node.strings())) {
    const auto path = parse_script_path(typed);
    if (!path) return node.error(path.error().message);
    add_once(paths, *path);
  }
  return {};
}

}  // namespace

std::map<std::string, const PolicyScope*> PolicySettings::scopes() const {
  std::map<std::string, const PolicyScope*> all{{"policy", &site}};
  for (const auto& [name, scope] : partitions) all["policy.partitions." + name] = &scope;
  for (const auto& [name, scope] : by_account) all["policy.by_account." + name] = &scope;
  for (const auto& [name, scope] : by_qos) all["policy.by_qos." + name] = &scope;
  return all;
}

Result<> read_policy_settings(const YamlNode& section, PolicySettings& settings) {
  const auto read_partition = [&](const YamlNode& node) -> Result<> {
    TRY(check_partition_name(node, node.key));
    PolicyScope& scope = settings.partitions[node.key];
    scope.place = node.place;
    return node.read_keys(ScopeKeys(scope).all());
  };
  settings.site.place = section.place;
  Keys keys = ScopeKeys(settings.site).all();
  keys.push_back({"site_script", into(settings.site_script, parse_script_path)});
  keys.push_back(
      {"partitions", [&](const YamlNode& node) { return node.read_each(read_partition); }});
  keys.push_back(
      {"rules", [&](const YamlNode& node) { return read_rule_files(node, settings.rule_files); }});
  for (const auto& [name, scopes] :
       {std::pair{"by_account", &settings.by_account}, std::pair{"by_qos", &settings.by_qos}}) {
    const auto read_scope = [known = scopes](const YamlNode& node) -> Result<> {
      if (known->contains(lower(node.key))) return node.error("is set twice");
      if (holds(node.key, ",")) return node.error("give each name its own entry");
      PolicyScope& scope = (*known)[lower(node.key)];
      scope.place = node.place;
      return node.read_keys(ScopeKeys(scope).all());
    };
    keys.push_back({name, [=](const YamlNode& node) { return node.read_each(read_scope); }});
  }
  return section.read_keys(keys);
}

std::vector<YamlNode::Key> scratch_policy_keys(PolicySettings& settings) {
  const ScopeKeys site(settings.site);
  return {site.setting("scratch.", "gres", slurm_name),
          site.setting("scratch.", "feature", slurm_name)};
}

}  // namespace stagehand
