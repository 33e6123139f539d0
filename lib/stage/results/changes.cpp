#include "stage/results/changes.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "copy/checksum.hpp"
#include "plan/placeholders.hpp"
#include "stage/checkpoint/checkpoint_choice.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/checkpoint/saved_files.hpp"
#include "stage/results/append.hpp"
#include "stage/results/arrivals.hpp"
#include "stage/results/link_fate.hpp"
#include "stage/source.hpp"

namespace stagehand {
namespace {

constexpr int kListers = 4;  // scratch is local

class Finder {
 public:
  Finder(const Job& job, const DeliveryRule& rule, const Places& places, const Manifest& manifest,
         const Baselines& baselines, const Placements& placements, Delivery& delivery)
      : workspace_(job.workspace),
        context_(job.context()),
        is_late_(job.is_late),
        rule_(rule),
        places_(places),
        manifest_(manifest),
        baselines_(baselines),
        placements_(placements),
        delivery_(delivery) {}

  Result<Changes> run() {
    // In place, an excluded name is in the copy only if the job has made it there.
    if (!is_in_place_)
      excludes_ = TRY(Excludes::compile(context_.plan.excludes, places_.environment));
    checkpoints_ = TRY(Checkpoints::of(workspace_));
    choice_.emplace(checkpoints_, places_, rule_, context_, manifest_);
    changes_.superseded = !context_.plan.checkpoints.empty() && rule_.elsewhere.empty() &&
                          (is_superseded(context_) || (is_late_ && was_continued(workspace_)));
    routes_ = result_routes(rule_, context_.plan, places_, excludes_, delivery_);
    TRY(check_destinations());
    // An object cannot be appended to, or taken back.
    if (rule_.is_provisional())
      std::erase_if(routes_.copied,
                    [](const Route& route) { return !source_at(route.destination).is_mounted(); });
    changes_.routes = routes_.copied;
    std::erase_if(changes_.routes, [](const Route& route) { return (route.tag & kWasPut) != 0; });
    carried_.emplace(changes_.routes);
    changes_.writes = list(routes_.copied, &Finder::choose);
    changes_.in_doubt = list(std::exchange(in_doubt_, {}), &Finder::choose);
    for (const auto& [path, routes] : routes_.archives) add_archive(path, routes);
    if (!rule_.job_is_running) find_misses();
    delivery_.earlier = earlier_;
    delivery_.busy = busy_;
    if (!rule_.everything) find_unlisted();
    delivery_.problems.add(arrivals_.problems());
    // Of two that want one name, the second lands beside it.
    for (Listing* listing : {&changes_.writes, &changes_.in_doubt}) {
      if (!rule_.elsewhere.empty()) redirect(*listing);
      best_effort(drop_repeats(*listing));
    }
    return std::move(changes_);
  }

 private:
  Listing list(const std::vector<Route>& routes, Choice (Finder::*chooser)(const Found&),
               int threads = kListers) {
    Listing listing = list_routes(routes, std::bind_front(chooser, this), threads, Access::force);
    delivery_.problems.add(listing.problems);
    // The cache takes away the right to write.
    for (auto& folder : listing.folders) {
      if (!links_.is_in_cache(folder.source)) continue;
      folder.granted = S_IWUSR;
      if (folder.info) folder.info->mode |= S_IWUSR;
    }
    return listing;
  }

  // What is delivered into scratch would go with it.
  [[nodiscard]] Result<> check_destinations() const {
    Strings all;
    if (rule_.elsewhere.empty()) {
      for (const auto& route : routes_.copied) all.push_back(normal_path(route.destination));
      for (const auto& archive : routes_.archives) all.push_back(normal_path(archive.first));
    } else {
      all.push_back(resolved_path(rule_.elsewhere));
    }
    for (const auto& own : {places_.scratch, context_.layout.scratch, workspace_.run()}) {
      for (const auto& path : all) {
        if (path_below(own, path))
          return fail("cannot deliver to {}: it is in the job's scratch", path);
      }
    }
    return {};
  }

  void add_archive(const std::string& path, const std::vector<Route>& routes) {
    carried_.emplace(routes);
    is_packing_ = true;
    Archive archive{path, list(routes, &Finder::choose_member, 1),
                    (routes[0].tag & kReplaces) != 0};
    is_packing_ = false;
    best_effort(drop_repeats(archive.members));
    const size_t place = routes[0].tag / kSpecStep;
    if (!matched_work_[place] && (!speaks_for(place) || is_matched_elsewhere(place))) return;
    const FileInfo version = fingerprint_of(archive.members);
    if ((routes[0].tag & kWasPut) != 0 && choose_again(path, version, path) == Choice::leave)
      return;
    if (arrivals_.has_file(path, version, path)) {
      earlier_ = true;
    } else {
      changes_.archives.push_back(std::move(archive));
    }
  }

  // For what all nodes have alike, the first node speaks.
  [[nodiscard]] bool speaks_for(size_t place) const {
    return !context_.is_peer() || rule_.job_is_running || place == 0 ||
           place > rule_.specs.size() || is_per_node(rule_.specs[place - 1].typed());
  }

  [[nodiscard]] bool is_matched_elsewhere(size_t place) const {
    if (place == 0 || place > rule_.specs.size()) return false;
    const std::string typed = rule_.specs[place - 1].typed();
    return has(context_.matched, typed) && !is_per_node(typed);
  }

  // A pattern has matched only if it matched something that the job made or changed.
  void find_misses() {
    const std::vector<Spec>& asked = context_.plan.results;
    const bool knows_others = !context_.matched.empty();
    for (size_t place = 0; const auto& spec : rule_.specs) {
      if (matched_work_[++place]) delivery_.matched.push_back(spec.typed());
      if (matched_work_[place] || is_matched_elsewhere(place)) continue;
      if (spec.has_flag("required") && speaks_for(place)) add_once(delivery_.missing, spec.source);
      if (std::ranges::count(asked, spec) > 0 && (speaks_for(place) || knows_others))
        delivery_.missed = true;
    }
    // Without word of the others, a node other than the first may well have only some results.
    const bool has_none =
        context_.is_peer() && !knows_others && !asked.empty() &&
        std::ranges::none_of(matched_work_, [](const auto& one) { return one.load(); });
    delivery_.missed = delivery_.missed || has_none || !delivery_.missing.empty();
  }

  void find_unlisted() {
    const Route all{places_.scratch, places_.origin};
    carried_.emplace(std::vector{all});
    if (rule_.unlisted == Unlisted::bring && delivery_.missed) {
      for (auto& folder : list({all}, &Finder::choose_unlisted).folders)
        changes_.writes.folders.push_back(std::move(folder));
      changes_.routes.push_back(all);
      add_once(delivery_.places, places_.origin);
    } else if (rule_.unlisted == Unlisted::count ||
               (rule_.unlisted == Unlisted::guard && delivery_.missed)) {
      list({all}, &Finder::count_unlisted);
    }
  }

  void redirect(Listing& listing) const {
    for (auto& folder : listing.folders) {
      folder.destination = join_path(rule_.elsewhere, places_.name_of(folder.known_directory()));
      if ((folder.tag & kInDoubt) == 0)
        folder.new_name = folder.alias_is_file ? base_name(folder.alias) : "";
    }
  }

  [[nodiscard]] bool is_left_out(std::string_view name) const {
    return (context_.layout.is_temporary(name) &&
            !routes_.named.contains(join_path(places_.scratch, name))) ||
           excludes_.match(name) || excludes_.match(join_path(places_.stage_dir, name)) ||
           context_.layout.is_sites(name);
  }
  [[nodiscard]] bool is_left_out(const Found& found) const {
    return is_left_out(places_.name_of(found.source));
  }

  // As through mmap. Such a file is given a new time, so that all else sees the change.
  bool changed_in_secret(const Found& found, std::string_view name) {
    const auto baseline = baselines_.latest(name);
    if (!baseline || baseline->kind != Baseline::Kind::untimed ||
        baseline->size != found.info.size || !found.info.is_regular() ||
        (rule_.is_periodic() && found.info.size > kCheapToCheck) ||
        (rule_.verify == Verify::manifest && !rule_.job_is_running)) {
      return false;
    }
    const auto file = open_file(found.actual, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!file || checksum_of(file->get(), name, 0, baseline->size) == baseline->sum) return false;
    futimens(file->get(), nullptr);
    return true;
  }

  // A directory that moves away and back brings its files back with the times that they had.
  [[nodiscard]] bool was_displaced(std::string_view name, const FileInfo& info) const {
    const auto found = placements_.find(name);
    if (!is_in_place_ || found == placements_.end()) return false;
    const Placed& placed = found->second;
    return placed.role == Placed::Role::gone || (placed.inode != 0 && placed.inode != info.inode);
  }

  // The manifest knows every mode that it has had, and not which was the last.
  [[nodiscard]] bool has_earlier_mode(std::string_view name, const FileInfo& info) const {
    const auto found = placements_.find(name);
    return is_in_place_ && found != placements_.end() && found->second.there.is_directory() &&
           ((found->second.there.mode | 0500U) & 01777U) != ((info.mode | 0500U) & 01777U);
  }

  Choice choose_link(const Found& found) const {
    if (is_in_place_) return Choice::take;
    if (const std::string target = context_.nodes ? read_link(found.actual).value_or("") : "";
        path_below(context_.format_2_files(), target)) {
      // The release of format 2 removed that directory when it had handed all over.
      if (rule_.verify == Verify::manifest && !info_of(target)) return Choice::leave;
      found.actual = target;
      return Choice::follow;
    }
    auto contents = links_.contents_for(found, *carried_, is_packing_);
    if (contents) found.actual = std::move(*contents);
    return contents ? Choice::follow : Choice::take;
  }

  // Whether this run made or changed a file. What an earlier run of the job made is a match too.
  bool is_work(const Found& found) {
    if (!found.info.is_regular() && !found.info.is_link()) return false;
    const std::string_view name = places_.name_of(found.source);
    const bool is_work = !manifest_.knows(fact::staged(name, found.info));
    if (is_work || manifest_.knows(fact::resumed(name)))
      matched_work_[found.tag / kSpecStep] = true;
    return is_work;
  }

  // What "put" sent is not sent again for having changed, but only for having gone.
  Choice choose_again(std::string_view name, const FileInfo& info, const std::string& path) {
    if (info.is_directory()) return Choice::look_inside;
    if (!manifest_.knows(fact::delivered(name, info, path)) || arrivals_.has_file(name, info, path))
      return Choice::leave;
    const std::lock_guard lock(mutex_);
    add_once(delivery_.places, shown_path(parent_path(path)));
    return Choice::take;
  }

  Choice choose(const Found& found) {
    if (is_left_out(found) ||
        (found.tag == 0 && routes_.packed.contains(found.source) && rule_.everything))
      return Choice::leave;
    const std::string_view name = places_.name_of(found.source);
    if ((found.tag & kWasPut) != 0) return choose_again(name, found.info, found.destination);
    // An untouched input returns only if it is sent to a place of its own.
    const bool inputs_too = (found.tag & kRenamed) != 0 && speaks_for(found.tag / kSpecStep);
    if (found.info.is_directory()) {
      const Choice choice = choose_directory(found, name, inputs_too);
      return choice == Choice::take ? choose_checkpoint(found, name) : choice;
    }
    const bool is_changed = is_work(found);
    const Choice link =
        found.info.is_link() && (is_changed || inputs_too) ? choose_link(found) : Choice::take;
    if (link != Choice::take) return link;
    const bool is_known = !(is_changed || inputs_too) ||
                          arrivals_.has_file(name, found.info, found.destination) ||
                          (rule_.is_provisional() &&
                           manifest_.knows(fact::saved(name, found.info, found.destination)));
    if (is_known && !was_displaced(name, found.info) && !changed_in_secret(found, name)) {
      if (is_changed || inputs_too) earlier_ = true;
      return Choice::leave;
    }
    if (is_known) matched_work_[found.tag / kSpecStep] = true;
    return choose_checkpoint(found, name);
  }

  Choice choose_directory(const Found& found, std::string_view name, bool inputs_too) {
    if (name.empty() && !is_in_place_) return Choice::look_inside;
    if (was_displaced(name, found.info)) return Choice::take;
    if (rule_.elsewhere.empty() && has_earlier_mode(name, found.info)) return Choice::set_mode;
    if ((inputs_too || !manifest_.knows(fact::staged_directory(name))) &&
        !arrivals_.has_directory(name, found.destination))
      return Choice::take;
    const bool has_new_mode = rule_.elsewhere.empty() &&
                              manifest_.knows(fact::directory_mode(name, std::nullopt)) &&
                              !manifest_.knows(fact::directory_mode(name, found.info.mode));
    return has_new_mode ? Choice::set_mode : Choice::look_inside;
  }

  Choice choose_checkpoint(const Found& found, std::string_view name) {
    if ((found.tag & kInDoubt) != 0 || !checkpoints_.cover(name) ||
        manifest_.knows(fact::log(name, found.info)))
      return Choice::take;
    Saving saving = choice_->of(found, name);
    if (saving == Saving::later) {
      busy_ = true;
      return Choice::leave;
    }
    if (saving == Saving::now && changes_.superseded) {
      if (found.info.is_directory() && !checkpoints_.spell_out(name)) saving = Saving::unfinished;
      if (!found.info.is_directory()) saving = Saving::beside;
    }
    if (saving == Saving::now) return Choice::take;
    // There no pattern of the program's finds it.
    const std::string apart =
        join_path(join_path(places_.origin, "unfinished-" + context_.job), name);
    const std::lock_guard lock(mutex_);
    in_doubt_.push_back({found.actual,
                         saving == Saving::beside ? found.destination + context_.suffix() : apart,
                         Links::keep, found.tag | kInDoubt});
    return Choice::leave;
  }

  Choice choose_member(const Found& found) {
    if (is_left_out(found)) return Choice::leave;
    is_work(found);
    return found.info.is_link() ? choose_link(found) : Choice::take;
  }

  Choice choose_unlisted(const Found& found) {
    return routes_.named.contains(found.source) ? Choice::leave : choose(found);
  }

  Choice count_unlisted(const Found& found) {
    const Choice choice = choose_unlisted(found);
    if (choice == Choice::leave) return choice;
    if (found.info.is_directory()) return Choice::look_inside;
    const std::lock_guard lock(mutex_);
    delivery_.left_behind.add(found.info);
    return Choice::leave;
  }

  const Workspace& workspace_;
  const Context& context_;
  bool is_late_;
  const DeliveryRule& rule_;
  const Places& places_;
  const Manifest& manifest_;
  const Baselines& baselines_;
  const Placements& placements_;
  bool is_in_place_ = context_.layout.is_in_place();
  Delivery& delivery_;
  LinkFate links_{workspace_, rule_, places_, manifest_, [this](std::string_view name) {
                    return is_left_out(name) ||
                           (!is_packing_ && rule_.everything &&
                            routes_.packed.contains(join_path(places_.scratch, name)));
                  }};
  std::optional<Relinker> carried_;
  bool is_packing_ = false;
  Excludes excludes_;
  Checkpoints checkpoints_;
  std::optional<CheckpointChoice> choice_;
  ResultRoutes routes_;
  Changes changes_;
  std::mutex mutex_;
  std::vector<Route> in_doubt_;
  Arrivals arrivals_{context_, manifest_, rule_.verify};
  std::vector<std::atomic<bool>> matched_work_ =
      std::vector<std::atomic<bool>>(rule_.specs.size() + 1);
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

Result<Changes> find_changes(const Job& job, const DeliveryRule& rule, const Places& places,
                             const Manifest& manifest, const Baselines& baselines,
                             const Placements& placements, Delivery& delivery) {
  return Finder(job, rule, places, manifest, baselines, placements, delivery).run();
}

}  // namespace stagehand
