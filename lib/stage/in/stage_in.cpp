#include "stage/in/stage_in.hpp"

#include <unistd.h>

#include <algorithm>

#include "plan/implied.hpp"
#include "stage/baselines.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/inputs.hpp"
#include "stage/in/recorder.hpp"
#include "stage/in/skeleton.hpp"
#include "stage/in/unpack_inputs.hpp"
#include "stage/links.hpp"
#include "stage/manifest.hpp"
#include "stage/room.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// A fault in what only matters at the end should not cost the whole run to find.
Result<> check_results(const Plan& plan, const Places& places) {
  for (const auto& spec : plan.results) {
    const auto wanted = fill_spec(spec, Direction::out, places);
    if (!wanted) return within("result " + excerpt(spec.typed()), wanted.error());
  }
  return {};
}

// On a second pass, what the first one brought is not fetched again.
void drop_present(Listing& listing) {
  for (auto& folder : listing.folders) {
    std::erase_if(folder.entries, [&](const Entry& entry) {
      const auto there = info_of(folder.destination_of(entry), Links::keep);
      return there && there->size == entry.info.size && there->modified == entry.info.modified &&
             there->changed > entry.info.changed;
    });
  }
}

// A name that scratch has already, or that lies behind a link or a file there, is the plan's.
void drop_taken(Listing& listing, const Places& places) {
  std::erase_if(listing.folders, [&](const Folder& folder) {
    return resolved_path(folder.destination) != folder.destination ||
           !is_directory(nearest_existing(folder.destination)) ||
           !path_below(places.scratch, folder.destination);
  });
  for (auto& folder : listing.folders) {
    std::erase_if(folder.entries, [&](const Entry& entry) {
      return info_of(folder.destination_of(entry), Links::keep).has_value();
    });
  }
}

enum class Need : uint8_t { listed, implied };

Result<Totals> stage_routes(const Job& job, std::vector<Route> routes, const Places& places,
                            Safety safety, Need need = Need::listed) {
  if (routes.empty()) return Totals{};
  const int listers = job.config.transfer.threads > 0 ? job.config.transfer.threads : 32;
  Inputs inputs = TRY(list_inputs(std::move(routes), job.context(), places, listers));
  if (safety != Safety::direct) drop_present(inputs.listing);
  if (need == Need::implied) drop_taken(inputs.listing, places);
  TRY(need_room(job, places.scratch, room_for(inputs.listing), "the inputs take"));
  for (const auto& path : inputs.listing.special) {
    warn(text("{} is not staged: it is a socket, FIFO or device", path));
  }

  Recorder recorder(job.workspace, places);
  const Relinker relinker(inputs.routes);
  CopyOptions options{
      .safety = safety,
      .threads = job.threads(inputs.routes),
      .stop_at_failure = need == Need::listed,
      .frugal = true,
      .one_version = true,
      .rights = [](const Folder&) { return Rights{.is_at_home = true, .is_input = true}; }};
  options.on_copied = [&](const Copied& copied) {
    const std::string source = normal_path(copied.folder.source_of(copied.entry));
    const bool is_summed = !copied.name.empty() && source_at(source).is_mounted();
    recorder.add_file(copied.folder.destination_of(copied.entry), copied.written, source,
                      is_summed ? std::optional(copied.entry.sum) : std::nullopt);
    recorder.manifest().add(fact::read(source, copied.entry.info));
    if (need == Need::implied)
      recorder.manifest().add(
          fact::unasked(places.name_of(copied.folder.destination_of(copied.entry))));
  };
  options.on_directory = [&](const Folder* folder, const std::string& path) {
    const std::string_view name = places.name_of(path);
    if (!name.empty() && (folder == nullptr || (!folder->info && safety == Safety::direct &&
                                                folder->source == join_path(places.origin, name))))
      stand_in(join_path(places.origin, name), path);
    recorder.add_directory(path);
  };
  options.relink = [&](const Folder& folder, const std::string& target) {
    const std::string named = normal_path(join_path(folder.destination, target));
    const bool is_staged =
        need == Need::implied && path_below(places.scratch, named) && info_of(named, Links::keep);
    return is_staged ? target : relinker.inward(folder, target);
  };
  const CopyReport report = transfer(job, Direction::in, std::move(inputs.listing), options);
  TRY(recorder.flush());
  TRY(report.problems.result());
  return report.copied;
}

Result<Staged> stage_archives(const Job& job, const std::vector<Route>& routes,
                              const Places& places, Safety safety) {
  const Listing archives = TRY(list_inputs(routes, job.context(), places, 1)).listing;
  TRY(need_room(job, places.scratch, room_for(archives), "the archives alone take"));
  Recorder recorder(job.workspace, places);
  for (const auto& folder : archives.folders) {
    for (auto name = places.name_of(folder.destination); !name.empty(); name = parent_path(name)) {
      recorder.manifest().add(fact::staged_directory(name));
    }
  }
  UnpackOptions options{.replace = safety != Safety::direct};
  options.on_unpacked = [&](const std::string& path, const FileInfo& info) {
    if (info.is_directory()) return recorder.add_directory(path);
    recorder.add_file(path, info, "", std::nullopt);
  };
  const auto unpacked = unpack_inputs(job, archives, places.scratch, options);
  TRY(recorder.flush());
  return Staged{TRY(Result<Totals>(unpacked)), {}};
}

// After the inputs, since what an earlier run made of them is newer.
Result<Totals> restore(const Job& job, const Places& places) {
  const Context& context = job.context();
  if (context.plan.checkpoints.empty()) return Totals{};
  std::vector<Route> saved;
  for (const auto& spec : checkpoint_specs(context.plan)) {
    for (const auto& match :
         TRY(TRY(fill_spec(spec, Direction::out, places)).source.find(context.origin))) {
      const std::string path = join_path(context.origin, match);
      if (info_of(path))
        saved.push_back({path, join_path(places.scratch, normal_path(match)), Links::follow});
    }
  }
  Totals restored = TRY(stage_routes(job, std::move(saved), places, Safety::whole));
  restored += TRY(stage_routes(job, TRY(routes_to_resume(job.workspace)), places, Safety::whole));
  if (context.restarts > 0) best_effort(publish_resume_list(job.workspace));
  return restored;
}

// The script may not need them, so one that cannot be had does not fail the job. Gives the end of
// the opening line.
Result<std::string> stage_implied(const Job& job, const Mentions& mentions, const Places& places,
                                  Totals& staged) {
  const Implied implied =
      implied_inputs(mentions, job.context().plan, places.environment, places.origin);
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
  // A file that the script only appends to may be shared, though no job has made it yet.
  Baselines baselines(job.workspace.directory());
  for (const auto& name : mentions.appended) {
    const Route route = route_for(name);
    if (!info_of(route.destination, Links::keep))
      baselines.add({key_of(name), key_of(normal_path(route.source))});
  }
  TRY(baselines.flush());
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
                         const std::vector<Spec>& also, const Mentions& mentions) {
  const auto start = Clock::now();
  const Context& context = job.context();
  TRY(check_results(context.plan, places_of(job.workspace, environment)));
  TRY(need_room(job, job.workspace.scratch(), context.plan.scratch_size, "the job asked for"));
  TRY(check_stays_inside(mentions));

  std::vector<Spec> specs = context.plan.inputs;
  specs.insert(specs.end(), also.begin(), also.end());
  Staged staged = TRY(stage_inputs(job, specs, environment, Safety::direct));
  staged.all += TRY(restore(job, places_of(job.workspace, environment)));
  const std::string implied =
      TRY(stage_implied(job, mentions, places_of(job.workspace, environment), staged.all));
  if (context.layout.starts_inside) TRY(make_skeleton(job));
  if (context.asked) say(opening_line(context, staged, seconds_since(start)) + implied);
  return {};
}

}  // namespace stagehand
