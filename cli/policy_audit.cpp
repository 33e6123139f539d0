// stagehand policy audit: finds arrays whose throttle was raised after submission.
#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/policy/lua.hpp"
#include "cli/policy/script.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {
namespace {

using Limits = std::map<std::string, int64_t>;

// The array rule itself decides, so that the audit and the hook cannot disagree.
Result<Limits> limits_passed(const PolicySite& site, const std::vector<QueuedArray>& arrays,
                             std::string_view plugin_path) {
  Limits limits;
  if (arrays.empty()) return limits;
  for (const auto& line : split(TRY(run_lua(policy_audit(site, arrays), plugin_path)), "\n")) {
    const Strings words = split(line, " ");
    const int64_t limit = to_integer(words.back()).value_or(1);
    int64_t& lowest = limits.try_emplace(words[0], limit).first->second;
    lowest = std::min(lowest, limit);
  }
  return limits;
}

Result<int> audit(const Call& call) {
  PolicySite site;
  site.settings = TRY(call.config()).policy;
  site.cluster = TRY(ask_cluster());
  const std::string plugin_path = TRY(ask_controller_settings()).get("PluginDir");
  std::vector<QueuedArray> arrays = TRY(ask_arrays());
  const Limits suspects = TRY(limits_passed(site, arrays, plugin_path));
  std::erase_if(arrays, [&](QueuedArray& array) {
    return !suspects.contains(array.id) || !confirm_array(array);
  });
  Limits limits = TRY(limits_passed(site, arrays, plugin_path));

  Json found = Json::array();
  bool all_fixed = true;
  for (const auto& array : arrays) {
    const auto entry = limits.extract(array.id);
    if (!entry) continue;
    const int64_t limit = entry.mapped();
    const auto fixed =
        call.has("fix") ? set_throttle(array.id, limit) : fail("to put it back, add --fix");
    const std::string line = text("array {} of {} has {}, and the limit is %{}: {}", array.id,
                                  array.request.at("user_name"),
                                  array.throttle == 0 ? "no throttle" : text("%{}", array.throttle),
                                  limit, fixed ? "put back" : fixed.error().message);
    if (fixed) tell_syslog(Urgency::routine, line);
    if (!call.has("json")) print_line(line);
    all_fixed = all_fixed && fixed;
    found.push_back({{"job", array.id},
                     {"user", array.request.at("user_name")},
                     {"throttle", array.throttle},
                     {"limit", limit},
                     {"fixed", fixed.has_value()}});
  }
  if (call.has("json")) print_json({{"arrays", found}});
  if (!call.has("json") && found.empty()) print_line("Every array is within its limit.");
  return all_fixed ? kSuccess : kFailure;
}

}  // namespace

Subcommand policy_audit_command() {
  return {.name = "policy audit",
          .summary = "Find arrays whose throttle was raised after submission",
          .examples = "  stagehand policy audit --fix",
          .parameters = {{Parameter::Kind::flag, "fix", "Put their throttles back"}, json_flag()},
          .run = audit};
}

}  // namespace stagehand::cli
