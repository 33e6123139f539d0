#include "plan/placeholders.hpp"

#include <unistd.h>

#include <algorithm>
#include <functional>

#include "plan/glob.hpp"
#include "sys/identity.hpp"

namespace stagehand {
namespace {

constexpr size_t kWidestField = 10;  // as in Slurm
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

struct Placeholder {
  char kind;         // '~', '$' or '%'
  std::string name;  // a user, a variable, or a field's letter
  size_t width = 0;
};
using Filler = std::function<Result<std::string>(const Placeholder&)>;

std::string_view take_while(std::string_view& rest, std::string_view letters) {
  const std::string_view taken = rest.substr(0, rest.find_first_not_of(letters));
  rest.remove_prefix(taken.size());
  return taken;
}

Result<std::string> take_variable(std::string_view& rest, const Filler& fill) {
  const bool braced = rest.starts_with('{');
  if (braced) rest.remove_prefix(1);
  const std::string name(take_while(rest, kNameLetters));
  if (braced && (name.empty() || !rest.starts_with('}'))) {
    return fail("a variable is written $NAME or ${{NAME}}; write \\$ for a plain $");
  }
  if (braced) rest.remove_prefix(1);
  return name.empty() ? "$" : fill({'$', name});
}

Result<std::string> take_field(std::string_view& rest, const Filler& fill) {
  const std::string_view digits = take_while(rest, kDigits);
  if (digits.empty() && rest.starts_with('%')) {
    rest.remove_prefix(1);
    return "%";
  }
  if (rest.empty() || std::string_view("jAaxuN").find(rest[0]) == std::string_view::npos) {
    return text("%{}", digits);
  }
  const Placeholder field{'%', {rest[0]}, static_cast<size_t>(to_integer(digits).value_or(0))};
  rest.remove_prefix(1);
  return fill(field);
}

Result<std::string> substitute(std::string_view rest, const Filler& fill) {
  std::string result;
  if (rest.starts_with('~')) {
    const std::string_view user = rest.substr(1, rest.find('/') - 1);
    if (user.find_first_not_of(std::string(kNameLetters) + "-.") == std::string_view::npos) {
      result = TRY(fill({'~', std::string(user)}));
      rest.remove_prefix(user.size() + 1);
    }
  }
  while (!rest.empty()) {
    const std::string_view next = rest.substr(0, rest[0] == '\\' ? 2 : 1);
    rest.remove_prefix(next.size());
    if (next == "$") {
      result += TRY(take_variable(rest, fill));
    } else if (next == "%") {
      result += TRY(take_field(rest, fill));
    } else {
      result += next;
    }
  }
  return result;
}

// Where a value is looked for, in order.
Strings variables_of(const Placeholder& placeholder) {
  if (placeholder.kind == '$') return {placeholder.name};
  if (placeholder.kind == '~') return placeholder.name.empty() ? Strings{"HOME"} : Strings{};
  switch (placeholder.name[0]) {
    case 'j':
      return {"SLURM_JOB_ID", "STAGEHAND_JOB_ID"};
    case 'A':
      return {"SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID", "STAGEHAND_JOB_ID"};
    case 'a':
      return {"SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX"};
    case 'x':
      return {"SLURM_JOB_NAME", "PBS_JOBNAME"};
    case 'u':
      return {"SLURM_JOB_USER"};
    default:
      return {"SLURMD_NODENAME"};
  }
}

Result<std::string> value_of(const Placeholder& placeholder, const Environment& environment) {
  for (const auto& variable : variables_of(placeholder)) {
    if (auto value = environment.find(variable)) return *value;
  }
  const std::string& name = placeholder.name;
  if (placeholder.kind == '$') return fail("${} is not set in the job's environment", name);
  if (placeholder.kind == '~') {
    return TRY(name.empty() ? account_of(getuid()) : account_named(name)).home;
  }
  if (name == "u") return TRY(account_of(getuid())).name;
  if (name == "N") return node_name(environment);
  if (name == "a" && environment.find("SLURM_JOB_ID")) return "4294967294";  // Slurm's "no task"
  return fail("%{} is known only inside a job", name);
}

}  // namespace

Result<std::string> fill_placeholders(std::string_view pattern, const Environment& environment) {
  bool leads = pattern.starts_with('$');
  return substitute(pattern, [&](const Placeholder& placeholder) -> Result<std::string> {
    std::string value = TRY(value_of(placeholder, environment));
    // "$EMPTY/" would otherwise stage the whole machine.
    if (std::exchange(leads, false) && value.empty()) {
      return fail("${} is empty in the job's environment", placeholder.name);
    }
    const size_t width = std::min(placeholder.width, kWidestField);
    if (value.size() < width && to_integer(value)) value.insert(0, width - value.size(), '0');
    return escape_pattern(value);
  });
}

Result<std::string> check_placeholders(std::string_view pattern) {
  return substitute(pattern, [](const Placeholder& placeholder) -> Result<std::string> {
    return placeholder.kind == '~' ? "/x" : "x";
  });
}

Strings placeholder_variables(std::string_view pattern) {
  Strings names;
  best_effort(substitute(pattern, [&](const Placeholder& placeholder) -> Result<std::string> {
    for (auto& variable : variables_of(placeholder)) add_once(names, std::move(variable));
    return "";
  }));
  return names;
}

bool is_per_node(std::string_view pattern) {
  const Strings names = placeholder_variables(pattern);
  return has(names, "SLURMD_NODENAME") || has(names, "SLURM_NODEID") || has(names, "SLURM_PROCID");
}

}  // namespace stagehand
