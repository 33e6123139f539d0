#include "cli/policy/names.hpp"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <set>

namespace stagehand::cli {

Strings names_for(const std::string& kind, const PolicySettings& settings, const Strings& rules) {
  std::set<std::string> names;
  for (const auto& scope : settings.scopes()) {
    for (const auto& [key, setting] : scope.second->settings) {
      if (const auto* exempt = std::get_if<Strings>(&setting.value);
          exempt != nullptr && key.ends_with(text("exempt.{}s", kind)))
        names.insert(exempt->begin(), exempt->end());
    }
  }
  // A name stands between quotes, or as in job.groups.NAME.
  for (const std::string_view source : rules) {
    for (size_t at = holds(source, kind) ? 1 : source.size(); at < source.size(); ++at) {
      const char before = source[at - 1];
      const bool is_quoted = before == '"' || before == '\'';
      if (!is_quoted && !source.substr(0, at).ends_with("groups.")) continue;
      const size_t end =
          source.find_first_of(is_quoted ? std::string{before, '\n'} : " \t\r\n(),;}]=~", at);
      const std::string_view name = source.substr(at, end - at);
      if (!name.empty() && name.size() <= 64 &&
          (!is_quoted || source.substr(at + name.size(), 1) == source.substr(at - 1, 1)))
        names.emplace(name);
    }
  }
  return {names.begin(), names.end()};
}

// A directory service may not list its groups, so those that are named are also looked up.
std::optional<UnixGroups> ask_groups(const PolicySettings& settings, const Strings& rules) {
  const Strings named = names_for("group", settings, rules);
  if (named.empty() &&
      std::ranges::none_of(rules, [](const auto& source) { return holds(source, "groups"); }))
    return std::nullopt;
  UnixGroups groups;
  const auto add = [&](const group* entry) {
    if (entry == nullptr) return false;
    groups.names.try_emplace(std::to_string(entry->gr_gid), entry->gr_name);
    for (char* const* member = entry->gr_mem; *member != nullptr; ++member)
      add_once(groups.members[*member], entry->gr_name);
    return true;
  };
  setgrent();
  while (add(getgrent())) {
  }
  endgrent();
  for (const auto& name : named) add(getgrnam(name.c_str()));
  setpwent();
  while (const passwd* user = getpwent()) {
    if (const auto own = groups.names.find(std::to_string(user->pw_gid)); own != groups.names.end())
      add_once(groups.members[user->pw_name], own->second);
  }
  endpwent();
  for (auto& member : groups.members) std::ranges::sort(member.second);
  return groups;
}

}  // namespace stagehand::cli
