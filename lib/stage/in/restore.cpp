#include "stage/in/restore.hpp"

#include <set>

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/checkpoint/saved_files.hpp"
#include "stage/in/stage_routes.hpp"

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
                                             const Places& places) {
  std::vector<Route> routes;
  const Strings names = found.empty() ? Strings{} : TRY(saved_files_of(job.workspace, found));
  Ledger ledger(job.workspace);
  for (const auto& name : std::set(names.begin(), names.end())) {
    if (leaves_directory(name)) continue;
    const std::string path = join_path(places.origin, name);
    const auto info = TRY(if_present(info_of(path, Links::keep)));
    if (info && !info->is_directory()) {
      routes.push_back({path, join_path(places.scratch, name)});
    } else {
      ledger.add({name, path, Placed::Role::gone});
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
  std::vector<Route> routes = TRY(saved_file_routes(job, found, places));
  // The list of a requeued job knows better where its files are.
  const Placements known = routes.empty() ? Placements{} : Ledger(job.workspace).read();
  std::erase_if(routes, [&](const Route& route) {
    return known.contains(places.name_of(route.destination));
  });
  const Totals saved_files =
      TRY(stage_routes(job, std::move(routes), places, Safety::whole, Need::companion));
  // These tell a run that was given up for dead that it is overtaken.
  if (job.context().restarts > 0) best_effort(publish_resume_list(job.workspace));
  if (!found.empty()) best_effort(record_saved_files(job.workspace, Ledger(job.workspace).read()));
  return Restored{all += saved_files, saved_files.files};
}

}  // namespace stagehand
