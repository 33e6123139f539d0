#include "stage/results/changes.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "plan/placeholders.hpp"
#include "stage/checkpoint/checkpoint_choice.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/results/arrivals.hpp"
#include "stage/results/link_fate.hpp"
#include "stage/source.hpp"
#include "sync/scan.hpp"
#include "sync/update.hpp"
#include "sys/lease.hpp"

namespace stagehand {
namespace {

constexpr int kListers = 4;  // scratch is local

class Finder {
 public:
  Finder(const Sources& sources, const DeliveryRule& rule, bool is_superseded, Delivery& delivery)
      : sources_(sources), rule_(rule), is_superseded_(is_superseded), delivery_(delivery) {}

  Result<Changes> run() {
    // In place, an excluded name is in the copy only if the job has made it there.
    if (!is_in_place_)
      excludes_ = TRY(Excludes::compile(context_.plan.excludes, places_.environment));
    if (rule_.trigger != Trigger::mirror)
      choice_.emplace(checkpoints_, places_, rule_, context_, index_, sources_.events);
    if (is_in_place_) {
      index_.for_each("", [&](const IndexEntry& entry) {
        if (entry.has(IndexEntry::kPassthrough)) mount_points_.insert(entry.local.identity);
        if (pair_.rule.is_exclusive && entry.path.empty())
          known_files_.push_back(entry.local.identity);
      });
    }
    std::ranges::sort(known_files_);
    routes_ = result_routes(rule_, context_.plan, places_, excludes_, delivery_);
    TRY(check_destinations());
    if (rule_.is_provisional()) leave_for_the_end();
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
    if (rule_.elsewhere.empty() && !checkpoints_.empty()) set_checkpoints_apart();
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

  // An archive is packed only once, and an object cannot be appended to, or taken back.
  void leave_for_the_end() {
    std::vector<Route> later;
    std::erase_if(routes_.copied, [&](const Route& route) {
      return !source_at(route.destination).is_mounted() && (later.push_back(route), true);
    });
    for (const auto& [path, routes] : std::exchange(routes_.archives, {}))
      later.insert(later.end(), routes.begin(), routes.end());
    list(later, &Finder::wait_for_work);
  }

  Choice wait_for_work(const Found& found) {
    if (found.info.is_directory()) return Choice::look_inside;
    return is_work(found) ? wait(found) : Choice::leave;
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
    if (arrivals_.has(pair_.entry_for(path, path), version)) {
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
    return is_left_out(places_.name_of(found.source)) ||
           mount_points_.contains(Stamp::identity_of(found.info));
  }

  // A hard link to a checkpoint goes with it, and so stays one.
  void set_checkpoints_apart() {
    const auto is_checkpoint = [&](const Folder& folder, const Entry& entry) {
      return sources_.is_checkpoint(places_.name_of(folder.known_path(entry)), entry.info);
    };
    std::set<uint64_t> inodes;
    changes_.writes.for_each([&](const Folder& folder, const Entry& entry) {
      if (entry.info.has_other_names && is_checkpoint(folder, entry))
        inodes.insert(entry.info.inode);
    });
    for (auto& folder : changes_.writes.folders) {
      if (!folder.info || (folder.tag & kRenamed) != 0 ||
          !checkpoints_.cover(places_.name_of(folder.known_directory())))
        continue;
      changes_.checkpoints.folders.push_back(folder);
      changes_.checkpoints.folders.back().entries.clear();
      folder.info.reset();
    }
    changes_.checkpoints.add(
        take_entries(changes_.writes, [&](const Folder& folder, const Entry& entry) {
          return (folder.tag & kRenamed) == 0 &&
                 (is_checkpoint(folder, entry) ||
                  (entry.info.has_other_names && inodes.contains(entry.info.inode)));
        }));
  }

  Choice choose_link(const Found& found) const {
    if (is_in_place_) return Choice::take;
    if (const std::string target = context_.nodes ? read_link(found.actual).value_or("") : "";
        path_below(context_.format_2_files(), target)) {
      // The release of format 2 removed that directory when it had handed all over.
      if (rule_.verify == Verify::index && !info_of(target)) return Choice::leave;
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
    const auto input = input_entry(index_, places_.name_of(found.source), found.info);
    const bool is_work = !input || arrivals_.has_hidden_change(*input, found.actual, found.info);
    if (is_work || input->has(IndexEntry::kResumed)) matched_work_[found.tag / kSpecStep] = true;
    return is_work;
  }

  // What "put" sent is not sent again for having changed, but only for having gone.
  Choice choose_again(std::string_view name, const FileInfo& info, const std::string& path) {
    if (info.is_directory()) return Choice::look_inside;
    const IndexEntry entry = pair_.entry_for(name, path);
    if (!has_local_stamp(entry, info) ||
        (arrivals_.has(entry, info) && !entry.has(IndexEntry::kOpen)))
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
    const IndexEntry entry = pair_.entry_for(name, found.destination);
    if (awaits_rename(entry, found.info)) return wait(found);
    if (found.info.is_directory()) return choose_directory(found, entry, inputs_too);
    const bool is_changed = is_work(found);
    if (!is_changed && !inputs_too) return Choice::leave;
    if (const Choice link = found.info.is_link() ? choose_link(found) : Choice::take;
        link != Choice::take)
      return link;
    const bool has_arrived =
        !(is_changed && entry.has(IndexEntry::kInput)) && arrivals_.has(entry, found.info);
    if (has_arrived || (entry.round != 0 && has_local_stamp(entry, found.info))) earlier_ = true;
    if (has_arrived && !arrivals_.has_hidden_change(entry, found.actual, found.info))
      return Choice::leave;
    return choose_time(found, entry);
  }

  // The index has the file under another name, or the name for another file.
  [[nodiscard]] bool awaits_rename(const IndexEntry& entry, const FileInfo& info) const {
    const uint64_t identity = Stamp::identity_of(info);
    if (!pair_.rule.is_exclusive || !entry.path.empty() || entry.name.empty() ||
        entry.local.identity == identity)
      return false;
    // The job has changed the name's kind since the moves were found, so the next pass clears it.
    if (rule_.job_is_running && entry.remote.exists() && entry.local.exists() &&
        entry.local.is_directory() != info.is_directory())
      return true;
    return entry.local.identity != 0 || ((info.is_directory() || !info.has_other_names) &&
                                         std::ranges::binary_search(known_files_, identity));
  }

  Choice choose_directory(const Found& found, const IndexEntry& entry, bool inputs_too) {
    if ((entry.name.empty() && !is_in_place_) || arrivals_.has(entry, found.info))
      return Choice::look_inside;
    const bool is_known =
        entry.local.is_directory() ||
        (!inputs_too && !entry.path.empty() && input_entry(index_, entry.name, found.info));
    if (is_known && (!rule_.elsewhere.empty() || !entry.local.is_directory()))
      return Choice::look_inside;
    return is_known && !has_local_stamp(entry, found.info) ? Choice::take
                                                           : choose_time(found, entry);
  }

  Choice wait(const Found& found) {
    FileInfo info = found.info;
    if (info.is_directory()) info.size = UINT32_MAX;  // what is in it is not looked at
    const bool is_open = info.is_regular() && is_being_written(found.actual);
    const std::lock_guard lock(mutex_);
    if (!is_open) changes_.waiting.push_back(info);
    changes_.waiting_since = std::min(changes_.waiting_since, info.born);
    return Choice::leave;
  }

  // For something that is new or changed: whether it goes now, and under its own name.
  Choice choose_time(const Found& found, const IndexEntry& entry) {
    const std::string& name = entry.name;
    const bool is_checkpoint =
        (found.tag & kInDoubt) == 0 && sources_.is_checkpoint(name, found.info);
    if (!choice_) {
      // After a full disk, each replacement would keep another version.
      const bool would_keep =
          pair_.rule.keeps_older && entry.remote.exists() &&
          !(may_update(entry, found.info) && found.info.size > entry.local.size);
      const bool is_due = !is_checkpoint && !would_keep &&
                          rule_.is_due(entry, found.info,
                                       found.info.is_regular() && is_being_written(found.actual));
      return is_due ? Choice::take : wait(found);
    }
    if (!is_checkpoint) return Choice::take;
    Saving saving = choice_->of(found, name);
    if (saving == Saving::later) {
      busy_ = true;
      return wait(found);
    }
    if (saving == Saving::now && is_superseded_) {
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

  const Sources& sources_;
  const Workspace& workspace_ = sources_.job.workspace;
  const Context& context_ = workspace_.context;
  const Places& places_ = sources_.places;
  const Pair& pair_ = sources_.pair;
  const Index& index_ = pair_.index;
  const Checkpoints& checkpoints_ = sources_.checkpoints;
  const DeliveryRule& rule_;
  bool is_superseded_;
  bool is_in_place_ = context_.layout.is_in_place();
  Delivery& delivery_;
  LinkFate links_{workspace_, rule_, places_, index_, [this](std::string_view name) {
                    return is_left_out(name) ||
                           (!is_packing_ && rule_.everything &&
                            routes_.packed.contains(join_path(places_.scratch, name)));
                  }};
  std::optional<Relinker> carried_;
  bool is_packing_ = false;
  Excludes excludes_;
  std::set<uint64_t> mount_points_;    // by identity
  std::vector<uint64_t> known_files_;  // the same
  std::optional<CheckpointChoice> choice_;
  ResultRoutes routes_;
  Changes changes_;
  std::mutex mutex_;
  std::vector<Route> in_doubt_;
  Arrivals arrivals_{context_, pair_, rule_};
  std::vector<std::atomic<bool>> matched_work_ =
      std::vector<std::atomic<bool>>(rule_.specs.size() + 1);
  std::atomic<bool> earlier_ = false;
  std::atomic<bool> busy_ = false;
};

}  // namespace

FileInfo fingerprint_of(const Listing& members) {
  FileInfo sum{.mode = S_IFREG};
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

Result<Changes> find_changes(const Sources& sources, const DeliveryRule& rule, bool is_superseded,
                             Delivery& delivery) {
  return Finder(sources, rule, is_superseded, delivery).run();
}

}  // namespace stagehand
