#include "stage/out/changes.hpp"

#include <atomic>
#include <cstring>

#include "stage/checkpoint/checkpoint_choice.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/source.hpp"

namespace stagehand {
namespace {

constexpr int kListers = 4;  // scratch is local

class Finder {
 public:
  Finder(const Workspace& workspace, const Order& order, const Places& places,
         const Manifest& manifest, Delivery& delivery)
      : workspace_(workspace),
        context_(workspace.context),
        order_(order),
        places_(places),
        manifest_(manifest),
        delivery_(delivery) {}

  Result<Changes> run() {
    excludes_ = TRY(Excludes::compile(context_.plan.excludes, places_.environment));
    checkpoints_ = TRY(Checkpoints::of(workspace_));
    changes_.superseded =
        !context_.plan.checkpoints.empty() && order_.elsewhere.empty() && is_superseded(context_);
    routes_ = result_routes(order_, context_.plan, places_, excludes_, delivery_);
    changes_.routes = routes_.copied;
    changes_.writes = list(routes_.copied, &Finder::choose);
    changes_.in_doubt = list(std::exchange(in_doubt_, {}), &Finder::choose);
    for (const auto& [path, routes] : routes_.archives) add_archive(path, routes);
    delivery_.missed =
        !delivery_.missing.empty() || (!context_.plan.results.empty() && !matched_work_);
    delivery_.earlier = earlier_;
    delivery_.busy = busy_;
    if (!order_.everything) find_strays();
    // Of two that want one name, the second lands beside it.
    for (Listing* listing : {&changes_.writes, &changes_.in_doubt}) {
      if (!order_.elsewhere.empty()) redirect(*listing);
      best_effort(drop_repeats(*listing));
    }
    return std::move(changes_);
  }

 private:
  Listing list(const std::vector<Route>& routes, Choice (Finder::*chooser)(const Found&),
               int threads = kListers) {
    Listing listing = list_routes(routes, std::bind_front(chooser, this), threads, Access::force);
    delivery_.problems.add(listing.problems);
    return listing;
  }

  void add_archive(const std::string& path, const std::vector<Route>& routes) {
    Archive archive{path, list(routes, &Finder::choose_member, 1),
                    (routes[0].tag & kReplaces) != 0};
    best_effort(drop_repeats(archive.members));
    if (has_arrived(path, fingerprint_of(archive.members), path)) {
      earlier_ = true;
    } else {
      changes_.archives.push_back(std::move(archive));
    }
  }

  void find_strays() {
    const Route all{places_.scratch, places_.origin};
    if (order_.strays == Strays::bring && delivery_.missed) {
      for (auto& folder : list({all}, &Finder::choose_stray).folders)
        changes_.writes.folders.push_back(std::move(folder));
      changes_.routes.push_back(all);
      add_once(delivery_.places, places_.origin);
    } else if (order_.strays == Strays::count ||
               (order_.strays == Strays::guard && delivery_.missed)) {
      list({all}, &Finder::count_stray);
    }
  }

  void redirect(Listing& listing) const {
    for (auto& folder : listing.folders) {
      folder.destination = join_path(order_.elsewhere, places_.name_of(folder.source));
      if ((folder.tag & kInDoubt) == 0) folder.new_name.clear();
    }
  }

  [[nodiscard]] bool is_left_out(const Found& found) const {
    const std::string_view name = places_.name_of(found.source);
    return (context_.layout.is_temporary(name) && !routes_.named.contains(found.source)) ||
           excludes_.match(name) || excludes_.match(join_path(places_.stage_dir, name));
  }

  // Whether the job made or changed a file.
  bool is_work(const Found& found) {
    const bool is_work = (found.info.is_regular() || found.info.is_link()) &&
                         !manifest_.knows(fact::staged(places_.name_of(found.source), found.info));
    if (is_work && (found.tag & kOfStageOut) != 0) matched_work_ = true;
    return is_work;
  }

  [[nodiscard]] bool is_there(std::string_view name, const FileInfo& info,
                              const std::string& path) const {
    const auto there = fresh_info_of(path, info.is_link() ? Links::keep : Links::follow);
    return there && (manifest_.knows(fact::wrote(name, path, *there)) ||
                     (there->size == info.size && there->modified == info.modified));
  }

  // What went to another directory is entered with no path, and counts once it is handed over.
  [[nodiscard]] bool has_arrived(std::string_view name, const FileInfo& info,
                                 const std::string& path) const {
    const bool sent = manifest_.knows(fact::delivered(name, info, path));
    if (order_.proof == Proof::manifest)
      return sent || manifest_.knows(fact::delivered(name, info, ""));
    return sent && order_.proof == Proof::destination && source_at(path).is_mounted() &&
           (is_there(name, info, path) || is_there(name, info, path + context_.suffix()));
  }

  [[nodiscard]] bool directory_has_arrived(std::string_view name, const std::string& path) const {
    const bool sent = manifest_.knows(fact::delivered_directory(name, path));
    if (order_.proof == Proof::manifest)
      return sent || manifest_.knows(fact::delivered_directory(name, ""));
    return sent && order_.proof == Proof::destination && is_directory(path);
  }

  Choice choose(const Found& found) {
    if (is_left_out(found) ||
        (found.tag == 0 && routes_.packed.contains(found.source) && order_.everything))
      return Choice::leave;
    const std::string_view name = places_.name_of(found.source);
    // An untouched input returns only if it is sent to a place of its own.
    const bool inputs_too = (found.tag & kRenamed) != 0;
    if (found.info.is_directory()) {
      const bool known = name.empty() ||
                         (!inputs_too && manifest_.knows(fact::staged_directory(name))) ||
                         directory_has_arrived(name, found.destination);
      return known ? Choice::look_inside : Choice::take;
    }
    if (!is_work(found) && !inputs_too) return Choice::leave;
    if (has_arrived(name, found.info, found.destination)) {
      earlier_ = true;
      return Choice::leave;
    }
    const bool is_checkpoint = found.info.is_regular() && checkpoints_.cover(name);
    return is_checkpoint && (found.tag & kInDoubt) == 0 ? choose_checkpoint(found, name)
                                                        : Choice::take;
  }

  Choice choose_checkpoint(const Found& found, std::string_view name) {
    const Saving saving = saving_of(found, name, order_, context_, manifest_);
    if (saving == Saving::later) {
      busy_ = true;
      return Choice::leave;
    }
    if (saving == Saving::now && !changes_.superseded) return Choice::take;
    const std::lock_guard lock(mutex_);
    in_doubt_.push_back(
        {found.source, found.destination + context_.suffix(), Links::keep, found.tag | kInDoubt});
    return Choice::leave;
  }

  Choice choose_member(const Found& found) {
    if (is_left_out(found)) return Choice::leave;
    is_work(found);
    return Choice::take;
  }

  Choice choose_stray(const Found& found) {
    return routes_.named.contains(found.source) ? Choice::leave : choose(found);
  }

  Choice count_stray(const Found& found) {
    const Choice choice = choose_stray(found);
    if (choice == Choice::leave) return choice;
    if (found.info.is_directory()) return Choice::look_inside;
    const std::lock_guard lock(mutex_);
    delivery_.left_behind.add(found.info);
    return Choice::leave;
  }

  const Workspace& workspace_;
  const Context& context_;
  const Order& order_;
  const Places& places_;
  const Manifest& manifest_;
  Delivery& delivery_;
  Excludes excludes_;
  Checkpoints checkpoints_;
  ResultRoutes routes_;
  Changes changes_;
  std::mutex mutex_;
  std::vector<Route> in_doubt_;
  std::atomic<bool> matched_work_ = false;
  std::atomic<bool> earlier_ = false;
  std::atomic<bool> busy_ = false;
};

}  // namespace

FileInfo fingerprint_of(const Listing& members) {
  FileInfo sum;
  for (const auto& folder : members.folders) {
    for (const auto& entry : folder.entries) {
      const Fact version =
          fact::staged(join_path(base_name(folder.destination), entry.name), entry.info);
      uint64_t bits = 0;
      memcpy(&bits, version.data(), sizeof bits);
      sum.inode += bits;
    }
    sum.size += folder.entries.size() + 1;
  }
  return sum;
}

Result<Changes> find_changes(const Workspace& workspace, const Order& order, const Places& places,
                             const Manifest& manifest, Delivery& delivery) {
  return Finder(workspace, order, places, manifest, delivery).run();
}

}  // namespace stagehand
