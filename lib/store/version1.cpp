#include "store/version1.hpp"

namespace stagehand {

Result<Standing> standing_of_version_1(const Run& run, const Dir& work) {
  const Strings marks = TRY(work.names());
  if (has(marks, "released")) return Standing{Phase::released};
  const bool concluded = has(marks, "concluded");
  if (has(marks, "undelivered") || has(marks, "unmatched")) {
    return Standing{.phase = Phase::held, .handed_over = concluded};
  }
  if (concluded) return Standing{.phase = Phase::returned, .handed_over = true};
  if (has(marks, "staged")) return Standing{Phase::running};
  if (has(marks, "refused")) return Standing{Phase::staging};
  // A cleaner may have taken the marks, so their absence shows nothing by itself.
  if (!has(marks, "context") && !run.is_held() &&
      (run.keeper() == Keeper::user ||
       TRY(names_in(beside_store(run.path, run.scratch))).empty())) {
    return Standing{Phase::opened};
  }
  return fail("{} does not tell whether the job started", work.path());
}

}  // namespace stagehand
