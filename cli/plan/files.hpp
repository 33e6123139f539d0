// The files that a plan would move, found without writing anything.
#pragma once

#include "cli/plan/remarks.hpp"
#include "plan/plan.hpp"
#include "stage/selection.hpp"

namespace stagehand::cli {

struct Move {
  std::string source;
  std::string destination;
  Strings flags{};
  std::optional<Totals> totals{};  // none if only the job can tell
};

struct PlannedFiles {
  std::vector<Move> inputs;
  Totals totals;  // of the inputs
  std::vector<Move> results;
  std::vector<Move> restored;  // the checkpoints that exist already
  std::vector<Move> cached{};  // data and environments; the one flag is the kind
  Strings shown{};             // what --stage does not copy
};

PlannedFiles planned_files(const Plan& plan, const Places& places, Remarks& remarks);

}  // namespace stagehand::cli
