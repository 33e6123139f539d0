#include "job/view/in_step.hpp"

#include <sys/stat.h>

#include "stage/checkpoint/resume.hpp"
#include "stage/origin.hpp"
#include "stage/records.hpp"
#include "stage/results/delivery.hpp"
#include "sync/pull.hpp"
#include "sync/scan.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// Repeats the job's renames, and makes the directories that `is_wanted`.
Result<> send_names(const Job& job, const std::function<bool(const std::string& name)>& is_wanted) {
  DeliveryRule rule = saving_rule(job.context(), Trigger::mirror);
  rule.specs.clear();
  rule.is_due = [&](const IndexEntry& base, const FileInfo& info, bool /*is_open*/) {
    return info.is_directory() && is_wanted(base.name);
  };
  return deliver(job, rule).problems.result();
}

// Nothing, if the job has moved one of them, and the real one has yet to follow.
std::optional<Strings> passthroughs_in_place(const Workspace& workspace, const Index& index,
                                             bool skips_moved) {
  Strings names;
  bool has_moved = false;
  index.for_each("", [&](const IndexEntry& entry) {
    if (!entry.has(IndexEntry::kPassthrough)) return;
    const auto info = look_at_local(join_path(workspace.scratch(), entry.name));
    const bool is_there = info ? *info && Stamp::identity_of(**info) == entry.local.identity
                               : info.error().code == EACCES;
    if (is_there) names.push_back(entry.name);
    has_moved = has_moved || !is_there;
  });
  return has_moved && !skips_moved ? std::nullopt : std::optional(names);
}

}  // namespace

Result<> save_copy(const Job& job) {
  if (!job.context().layout.is_in_place()) return {};
  const Fd lock = TRY(job.workspace.lock());
  if (TRY(read_run_state(job.workspace.run())).phase != Phase::running) return {};
  const Delivery delivery = deliver(job, saving_rule(job.context(), Trigger::handover));
  for (const auto& note : delivery.notes) say(note);
  if (delivery.returned.files > 0) best_effort(publish_resume_list(job.workspace));
  return delivery.problems.result();
}

Result<> refresh_copy(const Job& job, const std::string& step) {
  if (!job.context().layout.is_in_place()) return {};
  const Workspace& workspace = job.workspace;
  const Fd lock = TRY(workspace.lock());
  const Dir& work = workspace.directory();
  if (!step.empty() && trim(work.read("refreshed").value_or("")) == step) return {};
  TRY(send_names(job, [](const std::string&) { return false; }));
  Index index(index_path(workspace));
  Pair pair = pair_of(job, index, workspace.scratch(), job.context().origin, kPullRule, true);
  TRY(pull(pair, {""}, pull_limit(job)));
  return rewrite_line(work, "refreshed", step + "\n", 0600, Durability::cached);
}

Result<> make_real_directory(const Job& job, const std::string& path) {
  if (!job.context().layout.is_in_place() || is_directory(path)) return {};
  const Fd lock = TRY(job.workspace.lock());
  return send_names(job, [&](const std::string& name) {
    return path_below(join_path(job.context().origin, name), path).has_value();
  });
}

Result<Strings> passthrough_names(const Job& job) {
  Index index(index_path(job.workspace));
  if (index.load()) {
    if (auto names = passthroughs_in_place(job.workspace, index, false)) return std::move(*names);
  }
  const Fd lock = TRY(job.workspace.lock());
  best_effort(send_names(job, [](const std::string&) { return false; }));
  TRY(index.load());
  return passthroughs_in_place(job.workspace, index, true).value_or(Strings{});
}

}  // namespace stagehand
