#include "spank/submit_checks.hpp"

#include <algorithm>

#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "spank/invocation.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"

namespace stagehand::spank {
namespace {

// A search of a huge tree, or a slow file server, must not hold up a submission.
constexpr auto kSearchLimit = 2s;

bool depends_on_the_job(const std::string& pattern) {
  return std::ranges::any_of(placeholder_variables(pattern), [](const std::string& name) {
    return name.starts_with("SLURM") || name.starts_with("STAGE_");
  });
}

void warn_if_absent(const Spec& spec, const std::string& directory) {
  if (spec.has_flag("optional") || depends_on_the_job(spec.source)) return;
  const auto found =
      fill_placeholders(spec.source, Environment::of_process())
          .and_then([](const std::string& pattern) { return Glob::compile(pattern); })
          .and_then([&](const Glob& glob) { return glob.find(directory); });
  if (!found) {
    warn(text("input {}: {}", excerpt(spec.source), found.error().message));
  } else if (found->empty()) {
    warn(text("input {} matches nothing{} now; the job fails unless it exists by its start",
              excerpt(spec.source), spec.source.starts_with('/') ? "" : " in " + directory));
  }
}

}  // namespace

Result<> check_submission(Plan& plan) {
  // A heterogeneous job comes here once for each component.
  static std::vector<Spec> checked;
  std::vector<Spec> inputs = plan.inputs;
  std::erase_if(inputs, [](const Spec& spec) { return std::ranges::count(checked, spec) > 0; });
  checked = plan.inputs;
  if (inputs.empty()) return {};
  const Invocation invocation = guess_invocation();
  best_effort(run_forked(
      [&]() -> Result<std::string> {
        for (const auto& spec : inputs) warn_if_absent(spec, invocation.directory);
        return "";
      },
      kSearchLimit));
  return {};
}

}  // namespace stagehand::spank
