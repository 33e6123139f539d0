#include "stage/in/restore.hpp"

#include <set>

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/checkpoint/saved_files.hpp"
#include "stage/in/stage_routes.hpp"
#include "stage/records.hpp"

namespace stagehand {
namespace {

Result<Strings> find_checkpoints(const Plan& plan, const Places& places) {
  Strings found;
  for (const auto& spec : checkpoint_specs(plan)) {
    for (const auto& match :
         TRY(TRY(fill_spec(spec, Direction::out, places)).source.find(places.origin))) {
      if (info_of(join_path(places.origin, match))) found.push_back(normal_path(match));
    }
  }
  return found;
}

Result<std::vector<Route>> saved_file_routes(const Job& job, const Strings& found,
                                             const Places& places, Index& index) {
  std::vector<Route> routes;
  const Strings names = found.empty() ? Strings{} : TRY(saved_files_of(job.workspace, found));
  if (!names.empty()) TRY(index.load());
  for (const auto& name : std::set(names.begin(), names.end())) {
    // The list of a requeued job knows better where its files are.
    if (leaves_directory(name) ||
        std::ranges::any_of(index.entries_of(name), [](const IndexEntry& entry) {
          return entry.has(IndexEntry::kRestorable);
        }))
      continue;
    const std::string path = join_path(places.origin, name);
    const auto info = TRY(if_present(info_of(path, Links::keep)));
    if (info && !info->is_directory()) {
      routes.push_back({path, join_path(places.scratch, name)});
    } else if (!index.has(name)) {
      index.put({name});  // so that it leaves the record
    }
  }
  return routes;
}

}  // namespace

Result<Restored> restore(const Job& job, const Places& places) {
  const Strings found = TRY(find_checkpoints(job.context().plan, places));
  std::vector<Route> checkpoints;
  for (const auto& name : found)
    checkpoints.push_back(
        {join_path(places.origin, name), join_path(places.scratch, name), Links::follow});
  Totals all =
      TRY(stage_routes(job, std::move(checkpoints), places, Safety::whole, Need::checkpoint));
  all += TRY(stage_routes(job, TRY(routes_to_resume(job.workspace)), places, Safety::whole,
                          Need::resumed));
  Index index(index_path(job.workspace));
  std::vector<Route> routes = TRY(saved_file_routes(job, found, places, index));
  const Totals saved_files =
      TRY(stage_routes(job, std::move(routes), places, Safety::whole, Need::saved_file));
  // Both lists tell a run that was given up for dead that it is overtaken.
  if (job.context().restarts > 0) best_effort(publish_resume_list(job.workspace));
  if (!found.empty() && index.load()) best_effort(record_saved_files(job.workspace, index, true));
  return Restored{all += saved_files, saved_files.files};
}

}  // namespace stagehand
