// The system's users and groups that the settings and the site's rules name.
#pragma once

#include <optional>

#include "config/policy_settings.hpp"

namespace stagehand::cli {

// As the class Groups in policy/groups.lua.
struct UnixGroups {
  std::map<std::string, std::string> names;
  std::map<std::string, Strings> members;
};

// The exempt ones of that kind, "user" or "group", and each word of the rules that may be one.
Strings names_for(const std::string& kind, const PolicySettings& settings, const Strings& rules);

// None, unless a rule or an exemption needs them.
std::optional<UnixGroups> ask_groups(const PolicySettings& settings, const Strings& rules);

}  // namespace stagehand::cli
