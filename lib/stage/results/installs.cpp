#include "stage/results/installs.hpp"

#include <sys/xattr.h>

#include "stage/records.hpp"
#include "stage/results/arrivals.hpp"
#include "sync/moves.hpp"
#include "sync/push.hpp"
#include "sync/remove.hpp"
#include "sync/scan.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// The lower layer is the environment as the job found it. So a file there gets its entry only when
// the upper layer hides it: by a file of its own, a whiteout, or a directory that was made anew.
Result<> enter_hidden(Pair& pair, const std::string& lower) {
  const auto enter = [&](const std::string& name, const FileInfo& info) {
    if (pair.index.has(name)) return;
    pair.index.put({.name = name,
                    .local = {.mode = info.mode},
                    .remote = {.size = info.size, .modified = info.modified, .mode = info.mode},
                    .flags = IndexEntry::kDisposable | IndexEntry::kInput});
  };
  const auto enter_all = [&](const Found& found) {
    enter(std::string(path_below(lower, found.source).value_or("")), found.info);
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  const auto look = [&](const Found& found) {
    const auto before = info_of(found.destination, Links::keep);
    if (!before) return Choice::leave;
    if (found.info.is_directory() &&
        lgetxattr(found.source.c_str(), "user.overlay.opaque", nullptr, 0) <= 0 &&
        before->is_directory()) {
      enter(std::string(pair.name_of(found.source)), *before);
      return Choice::look_inside;
    }
    list_routes({{found.destination, "/"}}, enter_all, 1);
    return Choice::leave;
  };
  TRY(list_routes({{pair.local, lower}}, look, 1, Access::force).problems.result());
  return pair.index.load();
}

}  // namespace

Result<> return_installs(const Job& job, const DeliveryRule& rule, size_t environment,
                         Delivery& delivery) {
  const Workspace& workspace = job.workspace;
  const std::string& prefix = job.context().layout.environments[environment];
  const std::string upper = join_path(workspace.overlay_path(environment), "upper");
  const bool is_home = rule.elsewhere.empty();
  const std::string destination =
      is_home ? prefix : join_path(rule.elsewhere, text("environment-{}", base_name(prefix)));
  Index index(rule.without_index ? "" : index_path(workspace, environment));
  TRY(index.load());
  Pair pair = pair_of(job, index, upper, prefix, environment_rule(rule, delivery.disk_was_full),
                      rule.job_is_running);
  TRY(enter_hidden(pair, TRY(real_path(join_path(workspace.overlay_path(environment), "lower")))));
  RemoteDirectories directories(pair);

  Moves moves = TRY(find_moves(index, upper, rule.job_is_running));
  if (is_home) TRY(apply_moves(pair, std::move(moves), directories, {}));

  Arrivals arrivals(job.context(), pair, rule);
  const auto choose = [&](const Found& found) {
    const IndexEntry entry = index.find(pair.name_of(found.source));
    const bool is_known = arrivals.has(entry, found.info) &&
                          !arrivals.has_hidden_change(entry, found.source, found.info);
    if (!is_known && !S_ISCHR(found.info.mode)) return Choice::take;
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  Listing listing = list_routes({{upper, destination}}, choose, 1, Access::force);
  delivery.problems.add(listing.problems);
  Push push(pair, directories,
            {.updates = is_home,
             .options = {.rights = [&](const Folder&) { return Rights{job.context().umask}; }},
             .is_checkpoint = [](auto&&...) { return false; },
             .placing = [](auto&&...) { return Placing{}; },
             .mark =
                 [&](IndexEntry& entry, const Folder&) {
                   entry.set(is_home ? IndexEntry::kDisposable : IndexEntry::kRescued);
                 },
             .on_arrival = [](const std::string&) {}});
  push.send(std::move(listing));

  if (is_home && delivery.problems.count == 0 && pair.has_sent_all()) {
    TRY(index.load());
    Strings gone;
    index.for_each("", [&](const IndexEntry& entry) {
      if (entry.has(IndexEntry::kDeleted) &&
          !look_at_local(pair.local_path(entry.name)).value_or(FileInfo{}))
        gone.push_back(entry.name);
    });
    delivery.problems.add(remove_remote(pair, std::move(gone), directories));
  }
  push.finish();
  const SyncReport report = pair.take_report();
  if (report.sent.files > 0) add_once(delivery.places, destination);
  delivery.add(report);
  for (auto& path : TRY(pair.conflicts())) delivery.conflicts.push_back(std::move(path));
  return {};
}

}  // namespace stagehand
