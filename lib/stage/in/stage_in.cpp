#include "stage/in/stage_in.hpp"

#include <sys/xattr.h>

#include <algorithm>
#include <array>

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/inputs.hpp"
#include "stage/in/unpack_inputs.hpp"
#include "stage/links.hpp"
#include "stage/manifest.hpp"
#include "stage/room.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// New files then get the modes that they would have got in the origin.
void adopt_default_acl(const std::string& from, const std::string& to) {
  constexpr const char* name = "system.posix_acl_default";
  std::array<char, 4096> acl;
  const ssize_t length = getxattr(from.c_str(), name, acl.data(), acl.size());
  if (length > 0) setxattr(to.c_str(), name, acl.data(), length, 0);
}

// A script that writes "logs/x" expects "logs" to be there.
Result<> make_skeleton(const Job& job) {
  const Dir scratch = TRY(Dir::open(job.workspace.scratch()));
  Manifest manifest(job.workspace.directory());
  TRY(Dir::make(scratch.path_of(job.context().layout.temporary), 0700));
  const auto origin = Dir::open(job.context().origin);
  const auto names = origin ? origin->directory_names() : Failure(origin.error());
  for (const auto& name : names.value_or(Strings{})) {
    if (name.starts_with(kTemporaryPrefix) || origin->path_of(name) == scratch.path()) continue;
    if (scratch.make_child(name, 0777)) manifest.add(fact::staged_directory(name));
  }
  return manifest.flush();
}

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
      return there && there->size == entry.info.size && there->modified == entry.info.modified;
    });
  }
}

Result<Totals> stage_routes(const Job& job, std::vector<Route> routes, const Places& places,
                            Safety safety) {
  if (routes.empty()) return Totals{};
  const int listers = job.config.transfer.threads > 0 ? job.config.transfer.threads : 32;
  Inputs inputs = TRY(list_inputs(std::move(routes), job.context(), places, listers));
  if (safety != Safety::direct) drop_present(inputs.listing);
  TRY(need_room(job, places.scratch, room_for(inputs.listing), "the inputs take"));
  for (const auto& path : inputs.listing.special) {
    warn(text("{} is not staged: it is a socket, FIFO or device", path));
  }

  Manifest manifest(job.workspace.directory());
  const Relinker relinker(inputs.routes);
  CopyOptions options{
      .safety = safety, .threads = job.threads(inputs.routes), .stop_at_failure = true};
  options.on_copied = [&](const Copied& copied) {
    const std::string destination = copied.folder.destination_of(copied.entry);
    manifest.add(fact::staged(places.name_of(destination), copied.written));
    manifest.add(fact::read(normal_path(copied.folder.source_of(copied.entry)), copied.entry.info));
  };
  options.on_directory = [&](const Folder* /*folder*/, const std::string& path) {
    manifest.add(fact::staged_directory(places.name_of(path)));
  };
  options.relink = [&](const Folder& folder, const std::string& target) {
    return relinker.inward(folder, target);
  };
  const CopyReport report = transfer(job, Direction::in, std::move(inputs.listing), options);
  TRY(manifest.flush());
  TRY(report.problems.result());
  return report.copied;
}

Result<Staged> stage_archives(const Job& job, const std::vector<Route>& routes,
                              const Places& places, Safety safety) {
  const Listing archives = TRY(list_inputs(routes, job.context(), places, 1)).listing;
  TRY(need_room(job, places.scratch, room_for(archives), "the archives alone take"));
  Manifest manifest(job.workspace.directory());
  for (const auto& folder : archives.folders) {
    for (auto name = places.name_of(folder.destination); !name.empty(); name = parent_path(name)) {
      manifest.add(fact::staged_directory(name));
    }
  }
  UnpackOptions options{.replace = safety != Safety::direct};
  options.on_unpacked = [&](const std::string& path, const FileInfo& info) {
    const std::string_view name = places.name_of(path);
    manifest.add(info.is_directory() ? fact::staged_directory(name) : fact::staged(name, info));
  };
  const auto unpacked = unpack_inputs(job, archives, places.scratch, options);
  TRY(manifest.flush());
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
                         const std::vector<Spec>& also) {
  const auto start = Clock::now();
  const Context& context = job.context();
  TRY(check_results(context.plan, places_of(job.workspace, environment)));
  TRY(need_room(job, job.workspace.scratch(), context.plan.scratch_size, "the job asked for"));
  if (context.layout.starts_inside) adopt_default_acl(context.origin, context.layout.scratch);

  std::vector<Spec> specs = context.plan.inputs;
  specs.insert(specs.end(), also.begin(), also.end());
  Staged staged = TRY(stage_inputs(job, specs, environment, Safety::direct));
  staged.all += TRY(restore(job, places_of(job.workspace, environment)));
  if (context.layout.starts_inside) TRY(make_skeleton(job));
  if (context.asked) say(opening_line(context, staged, seconds_since(start)));
  return {};
}

}  // namespace stagehand
