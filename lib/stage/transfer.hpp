// A copy as a job makes it: within the site's limits, and visible to the user and the admin.
#pragma once

#include "config/config.hpp"
#include "copy/copy.hpp"
#include "plan/spec.hpp"
#include "stage/source.hpp"
#include "stage/workspace.hpp"

namespace stagehand {

// All that staging and delivery work with.
struct Job {
  Workspace& workspace;
  const Config& config;
  const std::atomic<bool>* stop = nullptr;
  Milliseconds patience = Milliseconds::max();  // for a slot, where time is short
  bool in_background = false;                   // the job's own output is not interrupted
  int room = -1;         // the socket on which root makes room, while the run is being opened
  bool is_late = false;  // the job ended long ago, so another may have gone on from its checkpoints

  [[nodiscard]] const Context& context() const { return workspace.context; }
  [[nodiscard]] Reach reach() const { return {context().environment, config.transfer.bandwidth}; }
  // See SuffixFor.
  [[nodiscard]] std::string suffix_for_older(bool may_replace) const {
    return may_replace ? "" : ".replaced-" + context().job;
  }
  [[nodiscard]] int threads(const std::vector<Route>& routes) const;
};

// Takes a slot if `totals` is large, shows progress, and logs what `work` did with `place`.
CopyReport metered(const Job& job, Direction direction, const Totals& totals,
                   std::string_view place, const std::function<CopyReport(Meter&)>& work);
// `may_replace` is asked where on_clash has no say.
CopyReport transfer(const Job& job, Direction direction, Listing listing, CopyOptions options,
                    const std::function<bool(const Folder&)>& may_replace = {});

}  // namespace stagehand
