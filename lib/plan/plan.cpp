#include "plan/plan.hpp"

#include <algorithm>

#include "sys/fields.hpp"

namespace stagehand {
namespace {

// Each encoded plan that stages begins with this option, with no value, for root and the policy to
// find. Only a second one is the user's own.
constexpr const char* kStagingKey = "stage-scratch";

Failure too_long() {
  return fail("the options are longer than the limit of {} KiB; use a directory or a pattern",
              kLongestPlan >> 10U);
}

Result<> check_braces(const Fields& fields) {
  BraceBudget budget;
  for (const auto& field : fields.in_order()) TRY(budget.spend(field.second));
  return {};
}

}  // namespace

Plan Plan::staging_only() const {
  Plan staging;
  for (const auto& option : options()) {
    if (!std::string_view(option.name).starts_with("stage")) continue;
    for (const auto& value : option.values(*this)) best_effort(option.apply(staging, value));
  }
  staging.scratch = scratch;
  return staging;
}

bool Plan::includes(const Plan& other) const {
  Plan both = *this;
  if (!apply_plan(both, other)) return false;
  both.names_scratch = names_scratch;
  return both == *this;
}

std::string Option::variable() const {
  std::string spelled = text("STAGEHAND_{}", name);
  for (char& letter : spelled) letter = letter == '-' ? '_' : static_cast<char>(toupper(letter));
  return spelled;
}

Result<> apply_option(Plan& plan, std::string_view name, std::string_view value) {
  const auto all = options();
  const auto option = std::ranges::find_if(all, [&](const Option& o) { return o.name == name; });
  if (option == all.end()) return fail("unknown option {}", excerpt(name));
  const auto applied = value.size() > kLongestPlan ? too_long() : option->apply(plan, value);
  if (!applied) return within(text("--{}={}", name, excerpt(value)), applied.error());
  plan.scratch = plan.scratch || name.starts_with("stage");
  if (plan.in_place &&
      (!plan.inputs.empty() || !plan.results.empty() || plan.no_results || plan.chdir)) {
    return fail(
        "--stage copies the whole directory and returns every change, so it cannot be combined "
        "with --stage-in, --stage-out or --stage-chdir; remove either");
  }
  return {};
}

Result<> apply_environment(Plan& plan, const Environment& environment) {
  for (const auto& option : options()) {
    // An empty variable is how scripts switch one off.
    const std::string value = environment.get(option.variable());
    if (trim(value).empty()) continue;
    std::string_view given = value;
    if (option.value_optional) {
      const std::string word = lower(trim(value));
      if (has({"0", "no", "false", "off"}, word)) continue;
      if (has({"1", "yes", "true", "on"}, word)) given = "";
    }
    const auto applied = apply_option(plan, option.name, given);
    if (!applied) return within("$" + option.variable(), applied.error());
  }
  return {};
}

Result<> apply_plan(Plan& plan, const Plan& later) {
  plan.scratch = plan.scratch || later.scratch;
  for (const auto& option : options()) {
    for (const auto& value : option.values(later)) TRY(apply_option(plan, option.name, value));
  }
  return {};
}

Result<> check_node_count(const Plan& plan, int64_t nodes) {
  if (nodes < 2 || !plan.starts_in_scratch() || plan.chdir == Chdir::each) return {};
  return fail("the job would start in scratch, which its {} nodes cannot share; {}", nodes,
              kChdirRemedies);
}

Result<std::string> encode_plan(const Plan& plan) {
  Fields fields;
  if (plan.scratch) fields.add(kStagingKey, "");
  for (const auto& option : options()) fields.add_all(option.name, option.values(plan));
  std::string encoded = fields.encode();
  if (encoded.size() > kLongestPlan) return too_long();
  TRY(check_braces(fields));
  return encoded;
}

Result<Plan> decode_plan(std::string_view encoded) {
  if (encoded.size() > kLongestPlan) return too_long();
  const Fields fields = TRY(Fields::decode(encoded, "the job's plan"));
  TRY(check_braces(fields));
  Plan plan;
  bool has_key = false;
  for (const auto& [name, value] : fields.in_order()) {
    const bool is_key = name == kStagingKey && value.empty() && !std::exchange(has_key, true);
    if (!is_key) TRY(apply_option(plan, name, value));
  }
  plan.scratch = plan.scratch || has_key;
  return plan;
}

}  // namespace stagehand
