#include "stage/in/stage_in.hpp"

#include <unistd.h>

#include <algorithm>

#include "plan/implied.hpp"
#include "plan/placeholders.hpp"
#include "stage/fact_set.hpp"
#include "stage/in/inputs.hpp"
#include "stage/in/restore.hpp"
#include "stage/in/skeleton.hpp"
#include "stage/in/stage_routes.hpp"
#include "stage/in/unpack_inputs.hpp"
#include "stage/records.hpp"
#include "stage/room.hpp"
#include "sync/recorder.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

bool is_own_input(const Spec& spec) { return is_per_node(spec.typed()); }

// A fault in what only matters at the end should not cost the whole run to find.
Result<> check_results(const Plan& plan, const Places& places) {
  for (const auto& spec : plan.results) {
    const auto wanted = fill_spec(spec, Direction::out, places);
    if (!wanted) return within("result " + excerpt(spec.typed()), wanted.error());
  }
  return {};
}

Result<Staged> stage_archives(const Job& job, const std::vector<Route>& routes,
                              const Places& places, Safety safety) {
  const Listing archives = TRY(list_inputs(routes, job.context(), places, 1)).listing;
  TRY(need_room(job, places.scratch, room_for(archives), "the archives alone take"));
  Index index(index_path(job.workspace));
  Recorder recorder(index, places.scratch, places.origin);
  UnpackOptions options{.replace = safety != Safety::direct};
  options.on_unpacked = [&](const std::string& path, const FileInfo& info) {
    if (info.is_directory()) return recorder.add_directory(path);
    recorder.add_file(path, info);
  };
  const auto unpacked = unpack_inputs(job, archives, places.scratch, options);
  for (const auto& folder : archives.folders) {
    for (auto name = places.name_of(folder.destination); !name.empty(); name = parent_path(name))
      recorder.add_directory(join_path(places.scratch, name));
  }
  TRY(recorder.flush());
  return Staged{TRY(Result<Totals>(unpacked)), {}};
}

// A file that the script only appends to may be shared, though no job has made it yet.
Result<> enter_appended(const Job& job, const Strings& names, const Places& places) {
  if (names.empty()) return {};
  Index index(index_path(job.workspace));
  TRY(index.load());
  for (const auto& name : names) {
    IndexEntry entry = index.find(name);
    if (!info_of(join_path(places.scratch, name), Links::keep)) {
      entry.local.mode = S_IFREG | (0666U & ~job.context().umask);
      entry.set(IndexEntry::kSummed | IndexEntry::kUnseen);
    }
    if (entry.local.exists()) index.put(entry.set(IndexEntry::kAppendOnly));
  }
  return index.flush();
}

// A script that starts in scratch finds its data under the name that it has in the origin.
Result<> link_data(const Job& job, const Environment& environment) {
  const Places places = places_of(job.workspace, environment);
  Index index(index_path(job.workspace));
  Recorder recorder(index, places.scratch, places.origin);
  for (const auto& name : job.context().linked) {
    const std::string path = join_path(places.scratch, name);
    if (resolved_path(path) != path || info_of(path, Links::keep)) continue;
    const Dir holder = TRY(Dir::make(std::string(parent_path(path))));
    TRY(holder.make_link(std::string(base_name(name)),
                         resolved_path(join_path(places.origin, name))));
    TRY(recorder.add_link(name));
  }
  return recorder.flush();
}

// The script may not need them, so one that cannot be had does not fail the job. Gives the end of
// the opening line.
Result<std::string> stage_implied(const Job& job, const PathHints& path_hints, const Places& places,
                                  Totals& staged) {
  Plan plan = job.context().plan;
  plan.data.clear();
  std::ranges::transform(job.context().linked, std::back_inserter(plan.data), escape_pattern);
  const Implied implied = implied_inputs(path_hints, plan, places.environment, places.origin);
  if (!implied.too_large.empty()) warn(too_large_to_stage(implied.too_large));
  const auto route_for = [&](const std::string& name) {
    return Route{join_path(places.origin, name), join_path(places.scratch, name)};
  };
  Strings names = implied.paths;
  std::erase_if(names, [&](const std::string& name) {
    const std::string path = route_for(name).source;
    const FileInfo info = info_of(path, Links::keep).value_or(FileInfo{});
    return !info.is_link() &&
           (!(info.is_regular() || info.is_directory()) || access(path.c_str(), R_OK) != 0);
  });
  const auto stage = [&](const Strings& some) {
    std::vector<Route> routes;
    std::ranges::transform(some, std::back_inserter(routes), route_for);
    return stage_routes(job, std::move(routes), places, Safety::direct, Need::implied);
  };
  const auto all = stage(names);
  Totals totals = all.value_or(Totals{});
  for (const auto& name : all ? Strings{} : names) {
    const auto one = stage({name});
    if (!one)
      warn(text("{}, which the script names, is not staged whole: {}", name, one.error().message));
    totals += one.value_or(Totals{});
  }
  staged += totals;
  TRY(enter_appended(job, path_hints.appended, places));
  if (totals.files == 0) return "";
  constexpr size_t most_named = 5;
  std::erase_if(names, [&](const std::string& name) {
    return is_directory(route_for(name).destination) &&
           names_in(route_for(name).destination).value_or(Strings{}).empty();
  });
  const bool has_more = names.size() > most_named;
  names.resize(std::min(names.size(), most_named));
  return text("; {} because the script names {}{}", count_of(totals.files, "file"),
              join(names, ", "), has_more ? " and more" : "");
}

}  // namespace

Result<Staged> stage_inputs(const Job& job, const std::vector<Spec>& specs,
                            const Environment& environment, Safety safety) {
  const Places places = places_of(job.workspace, environment);
  std::vector<Spec> plain = specs;
  std::erase_if(plain,
                [](const Spec& spec) { return spec.has_flag("cache") || spec.has_flag("unpack"); });
  // Every input is looked for before any is copied.
  std::vector<std::pair<const Spec*, std::vector<Route>>> special;
  for (const auto& spec : specs) {
    if (std::ranges::count(plain, spec) == 0)
      special.emplace_back(&spec, TRY(input_routes({spec}, places)));
  }
  Staged staged{TRY(stage_routes(job, TRY(input_routes(plain, places)), places, safety)), {}};
  for (const auto& [spec, routes] : special)
    staged += TRY(spec->has_flag("cache") ? stage_cached(job, *spec, routes, places)
                                          : stage_archives(job, routes, places, safety));
  return staged;
}

std::string opening_line(const Context& context, const Staged& staged, double seconds) {
  return text(
      "staged {} into {} in {:.1f} s{}", describe(staged.all), context.layout.scratch, seconds,
      staged.cached.files == 0 ? ""
                               : text("; {} came from the node's cache", describe(staged.cached)));
}

Result<> prepare_scratch(const Job& job, const Environment& environment,
                         const std::vector<Spec>& also, const PathHints& path_hints) {
  const auto start = Clock::now();
  const Context& context = job.context();
  TRY(check_results(context.plan, places_of(job.workspace, environment)));

  TRY(check_stays_inside(path_hints));

  std::vector<Spec> specs = context.plan.inputs;
  if (context.nodes) std::erase_if(specs, is_own_input);
  specs.insert(specs.end(), also.begin(), also.end());
  Staged staged = TRY(stage_inputs(job, specs, environment, Safety::direct));
  const Restored restored = TRY(restore(job, places_of(job.workspace, environment)));
  staged.all += restored.all;
  TRY(link_data(job, environment));
  const std::string implied =
      TRY(stage_implied(job, path_hints, places_of(job.workspace, environment), staged.all));
  if (context.layout.starts_inside) TRY(make_skeleton(job));
  if (context.asked && !context.is_peer() && (!context.plan.caches() || staged.all.files > 0))
    say(opening_line(context, staged, seconds_since(start)) + implied +
        (restored.saved_files == 0
             ? ""
             : text("; {} saved with the checkpoint", count_of(restored.saved_files, "file"))));
  return {};
}

Result<> stage_own_inputs(const Job& job, const Environment& environment) {
  const Plan& plan = job.context().plan;
  std::vector<Spec> specs = plan.inputs;
  std::erase_if(specs, std::not_fn(is_own_input));
  if (!specs.empty()) TRY(stage_inputs(job, specs, environment, Safety::whole));
  const bool has_own_checkpoints =
      job.context().is_peer() && std::ranges::any_of(plan.checkpoints, is_per_node);
  if (has_own_checkpoints || (!specs.empty() && job.context().restarts > 0))
    TRY(restore(job, places_of(job.workspace, environment)));
  return {};
}

}  // namespace stagehand
