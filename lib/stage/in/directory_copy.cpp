#include "stage/in/directory_copy.hpp"

#include <unistd.h>

#include <set>

#include "stage/canary.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/recorder.hpp"
#include "stage/ledger.hpp"
#include "stage/room.hpp"

namespace stagehand {

namespace {

// Each file is entered in the ledger too, so that its removal can follow.
Result<Totals> fetch(const Job& job, Listing listing, CopyOptions options) {
  const Places places = places_of(job.workspace, job.context().environment);
  TRY(need_room(job, places.scratch, room_for(listing), "the copy takes"));
  const Checkpoints checkpoints = TRY(Checkpoints::of(job.workspace));
  Recorder recorder(job.workspace, places);
  Ledger ledger(job.workspace);
  const auto enter = [&](const std::string& path, const FileInfo& there, uint64_t inode) {
    const std::string name(places.name_of(path));
    if (name.empty()) return;
    ledger.add({name, join_path(places.origin, name),
                checkpoints.cover(name) ? Placed::Role::checkpoint : Placed::Role::provisional, 0,
                there, inode});
  };
  options.threads = job.threads({{places.origin, places.scratch}});
  options.frugal = options.one_version = true;
  options.rights = [](const Folder&) { return Rights{.is_at_home = true, .is_input = true}; };
  options.on_copied = [&](const Copied& copied) {
    if (copied.name.empty()) return;
    const std::string source = copied.folder.source_of(copied.entry);
    const std::string path = copied.folder.destination_of(copied.entry);
    recorder.add_file(path, copied.written, source, copied.entry.sum);
    recorder.manifest().add(fact::read(source, copied.entry.info));
    enter(path, copied.entry.info, copied.written.inode);
  };
  options.on_directory = [&](const Folder* folder, const std::string& path) {
    if (folder == nullptr || !folder->info) return;
    recorder.add_directory(path);
    enter(path, {.mode = folder->info->mode}, 0);
  };
  const CopyReport report = transfer(job, Direction::in, std::move(listing), options);
  TRY(recorder.flush());
  TRY(ledger.check());
  // Other jobs in the directory make and remove files of their own.
  const bool have_only_gone = std::cmp_equal(
      report.problems.count, std::ranges::count(report.problems.first, ENOENT, &Error::code));
  if (!have_only_gone) TRY(report.problems.result());
  return report.copied;
}

class Refresher {
 public:
  explicit Refresher(const Job& job)
      : job_(job),
        context_(job.context()),
        copy_(job.workspace.scratch()),
        manifest_(job.workspace.directory()) {}

  Result<> run(const Strings& names) {
    auto shown = TRY(shown_names(job_.workspace));
    if (!shown) return fail("the job is moving its directories");
    shown_ = std::move(*shown);
    TRY(manifest_.load());
    placements_ = Ledger(job_.workspace).read();
    std::vector<Route> routes;
    for (const auto& name : names) {
      const std::string path = join_path(context_.origin, name);
      if (TRY(if_present(fresh_info_of(path, Links::keep))))
        routes.push_back({path, join_path(copy_, name)});
    }
    Listing listing = list_routes(routes, std::bind_front(&Refresher::choose, this),
                                  job_.threads(routes), Access::fresh);
    if (listing.problems.count == 0) withdraw(names);
    CopyOptions options{.safety = Safety::whole};
    options.on_clash = [&](const Arrival& arrival) -> Result<std::string> {
      if (!is_untouched(name_of(arrival.folder.source_of(arrival.entry)))) return "";
      TRY(arrival.holder.rename(arrival.temporary, arrival.directory, arrival.name));
      return arrival.name;
    };
    if (!listing.empty()) TRY(fetch(job_, std::move(listing), options));
    if (is_past_budget())
      return fail(
          "other programs wrote more in {} than --stage may copy, so the job does not see all of "
          "their files",
          context_.origin);
    return {};
  }

 private:
  [[nodiscard]] std::string name_of(const std::string& path) const {
    return std::string(path_below(context_.origin, path).value_or(""));
  }

  [[nodiscard]] bool is_ours(const std::string& name) const {
    return has({resume_list_name(context_), "replaced-" + context_.job, "previous-" + context_.job,
                "unfinished-" + context_.job},
               name) ||
           holds(name, context_.suffix());
  }

  [[nodiscard]] bool is_untouched(const std::string& name) const {
    const std::string path = join_path(copy_, name);
    const auto info = info_of(path, Links::keep);
    return info && !is_being_written(path) &&
           (manifest_.knows(fact::staged(name, *info)) ||
            manifest_.knows(fact::delivered(name, *info, join_path(context_.origin, name))) ||
            manifest_.knows(fact::saved(name, *info, join_path(context_.origin, name))));
  }

  [[nodiscard]] bool is_past_budget() const {
    return std::cmp_greater(taken_.files, job_.config.stage.max_files) ||
           taken_.bytes > job_.config.stage.max_size;
  }

  Choice choose(const Found& found) {
    const std::string name = name_of(found.source);
    if (name.empty()) return Choice::look_inside;
    if (has(shown_, name) || is_ours(name)) return Choice::leave;
    const auto placed = placements_.find(name);
    const bool is_known = placed != placements_.end() && placed->second.role != Placed::Role::gone;
    const auto here = info_of(found.destination, Links::keep);
    const bool is_wanted =
        is_known ? !found.info.is_directory() && placed->second.path == found.source &&
                       !found.info.same_version(placed->second.there) && is_untouched(name)
                 : !here && here.error().code == ENOENT;
    const std::lock_guard lock(mutex_);
    seen_.insert(name);
    if (found.info.is_directory() && here && here->is_directory()) return Choice::look_inside;
    if (is_wanted) taken_.add(found.info);
    return is_wanted && !is_past_budget() ? Choice::take : Choice::leave;
  }

  // The deepest first, so that a directory is empty when its turn comes.
  void withdraw(const Strings& names) {
    Ledger ledger(job_.workspace);
    for (auto one = placements_.rbegin(); one != placements_.rend(); ++one) {
      const Placed& placed = one->second;
      const auto is_below = [&](const std::string& top) {
        return top.empty() || path_below(top, placed.name);
      };
      if (placed.role == Placed::Role::gone || seen_.contains(placed.name) ||
          !std::ranges::any_of(names, is_below))
        continue;
      const std::string path = join_path(copy_, placed.name);
      if (if_present(fresh_info_of(placed.path, Links::keep)).value_or(FileInfo{})) continue;
      if (placed.there.is_directory() ? rmdir(path.c_str()) == 0
                                      : is_untouched(placed.name) && unlink(path.c_str()) == 0)
        ledger.add({placed.name, placed.path, Placed::Role::gone});
    }
  }

  const Job& job_;
  const Context& context_;
  std::string copy_;
  Manifest manifest_;
  Placements placements_;
  Strings shown_;
  std::mutex mutex_;
  std::set<std::string> seen_;
  Totals taken_;
};

}  // namespace

Result<Totals> make_mirror(const Job& job, CopyExtent extent, const Strings& appended) {
  const Workspace& workspace = job.workspace;
  const std::string& origin = job.context().origin;
  const std::string copy = TRY(Dir::make(workspace.scratch(), 0700)).path();
  TRY(make_canary(workspace));
  TRY(make_stand_ins(workspace, extent.passthroughs));
  const Totals copied = TRY(fetch(job, std::move(extent.listing),
                                  {.safety = Safety::direct, .update_directories = true}));
  Baselines baselines(workspace.directory());
  for (const auto& name : appended) {
    if (!info_of(join_path(copy, name), Links::keep))
      baselines.add({key_of(name), key_of(join_path(origin, name))});
  }
  TRY(baselines.flush());
  return copied;
}

Result<> refresh_mirror(const Job& job, const Strings& names) { return Refresher(job).run(names); }

}  // namespace stagehand
