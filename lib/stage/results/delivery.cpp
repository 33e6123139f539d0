#include "stage/results/delivery.hpp"

#include <algorithm>

#include "stage/checkpoint/previous.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/checkpoint/saved_files.hpp"
#include "stage/full_disk.hpp"
#include "stage/migration.hpp"
#include "stage/origin.hpp"
#include "stage/records.hpp"
#include "stage/results/markers.hpp"
#include "stage/results/pack_results.hpp"
#include "stage/results/pushing.hpp"
#include "stage/results/removals.hpp"
#include "stage/results/upper_layer.hpp"
#include "sync/interrupted.hpp"
#include "sync/keep.hpp"
#include "sync/moves.hpp"
#include "sync/remove.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kMostPasses = 3;

// The order is: renames and modes, files, checkpoints, tiny files that came after those, removals.
class Deliverer {
 public:
  Deliverer(const Sources& sources, Delivery& delivery) : sources_(sources), delivery_(delivery) {}

  Result<> run(Moves moves) {
    if (is_in_place_ && rule_.elsewhere.empty()) {
      const auto has_late =
          apply_moves(pair_, std::move(moves), directories_,
                      {.is_checkpoint = std::bind_front(&Checkpoints::cover, &sources_.checkpoints),
                       .moves_checkpoints = rule_.trigger != Trigger::mirror,
                       .moves_late_targets = !pair_.rule.is_exclusive});
      if (!has_late) pair_.count_problem(has_late.error());
      delivery_.has_late_renames = has_late.value_or(false);
    }
    moves = {};
    auto done = rule_.job_is_running ? save() : finish();
    push().finish();
    // Once the job has ended, nothing may be left for a later pass.
    if (!rule_.job_is_running && (pair_.report().has_deferred || waiting_since_ != INT64_MAX) &&
        problem_count() == 0 && !delivery_.has_late_renames)
      pair_.count_problem(
          {"some files were still changing, or wait for others that have not arrived"});
    delivery_.places = rule_.elsewhere.empty() ? reached_ : Strings{rule_.elsewhere};
    return done;
  }

 private:
  Result<Changes> find(const DeliveryRule& rule, Delivery& delivery) {
    Changes changes = TRY(find_changes(sources_, rule, is_superseded_, delivery));
    routes_.insert(routes_.end(), changes.routes.begin(), changes.routes.end());
    return changes;
  }

  // A link follows its target, so this is first called when the routes of all files are known.
  Push& push() {
    if (push_) return *push_;
    Pushing how = pushing_for(sources_, routes_, !is_superseded_);
    how.on_arrival = std::bind_front(&Deliverer::reach, this);

    return push_.emplace(pair_, directories_, std::move(how));
  }

  [[nodiscard]] uint64_t problem_count() const {
    return delivery_.problems.count + pair_.report().problems.count;
  }

  // A checkpoint never arrives without the files that it refers to.
  Result<> finish() {
    Changes changes = TRY(find(rule_, delivery_));
    if (send_files(changes, changes.checkpoints))
      send_checkpoints(changes.checkpoints,
                       [](const Problems& problems) { return problems.count == 0; });
    send_others(changes);
    markers_.send(changes, push());
    return rule_.elsewhere.empty() && !is_superseded_ ? tidy_up(!changes.in_doubt.empty())
                                                      : Result<>{};
  }

  // The checkpoints are copied first and appear last. So the other files, which are looked for in
  // between, are at least as far as they were when the checkpoints were written.
  Result<> save() {
    const int64_t began = wall_clock();
    Delivery looked;
    const bool has_checkpoints = !sources_.checkpoints.empty() && rule_.trigger != Trigger::mirror;
    DeliveryRule first = rule_;
    if (rule_.is_periodic()) first.everything = false;
    Changes ready = has_checkpoints ? TRY(find(first, looked)) : Changes{};
    if (ready.checkpoints.totals().files == 0 && rule_.is_periodic() &&
        (!is_in_place_ || looked.busy)) {
      delivery_.problems.add(looked.problems);
      delivery_.busy = looked.busy;
      send_in_doubt(ready.in_doubt);
      return {};
    }
    if (has_checkpoints && rule_.everything) routes_.push_back({pair_.local, pair_.remote});
    std::optional<Result<Changes>> rest;
    const auto send_rest = [&] {
      Result<Changes>& changes = rest.emplace(find(rule_, delivery_));
      const bool arrived = changes && send_files(*changes, ready.checkpoints);
      if (changes) send_others(*changes);
      return arrived;
    };
    send_checkpoints(ready.checkpoints, [&](const Problems& problems) {
      const bool is_one_generation =
          !rule_.is_periodic() || (rule_.last_signal() < began && is_still(ready.checkpoints));
      const bool is_complete = problems.count == 0 && is_one_generation;
      if (!is_one_generation) delivery_.busy = true;
      return (is_complete || !rule_.is_periodic()) && send_rest() && is_complete;
    });
    if (!rest && !delivery_.busy && !pair_.report().is_overtaken && problem_count() == 0)
      send_rest();
    if (!rest) return {};
    Changes changes = TRY(std::move(*rest));
    markers_.send(changes, push());
    return is_superseded_ ? Result<>{} : tidy_up(false);
  }

  // What was copied early may have been written again while the others were. One that has gone was
  // rotated.
  [[nodiscard]] bool is_still(const Listing& checkpoints) const {
    bool is_still = true;
    checkpoints.for_each([&](const Folder& folder, const Entry& entry) {
      is_still &= info_of(folder.source_of(entry), Links::keep).value_or(entry.info).modified ==
                  entry.info.modified;
    });
    return is_still || rule_.trigger == Trigger::overdue || checkpoints.totals().files == 1;
  }

  // All that the checkpoints may refer to. Gives whether it has arrived.
  bool send_files(Changes& changes, const Listing& checkpoints) {
    markers_.set_aside(changes, rule_.job_is_running ? checkpoints : Listing{});
    waiting_since_ = changes.waiting_since;
    const uint64_t before = problem_count();
    Listing home;
    for (auto& folder : std::exchange(changes.writes.folders, {}))
      (checkpoints.empty() || (folder.tag & kRenamed) == 0 ? home : changes.writes)
          .folders.push_back(std::move(folder));
    push().send(std::move(home));
    return problem_count() == before && !pair_.report().is_overtaken;
  }

  void send_others(Changes& changes) {
    push().send(std::move(changes.writes));
    send_in_doubt(changes.in_doubt);
    for (auto& archive : changes.archives) {
      if (const auto path = pack_results(sources_, archive, push().placer())) {
        reach(*path);
      } else {
        archive.members.for_each(
            [&](const Folder&, const Entry& entry) { push().order().missed(entry.info); });
      }
    }
  }

  void send_in_doubt(const Listing& in_doubt) {
    const uint64_t before = problem_count();
    const std::string apart = join_path(pair_.remote, "unfinished-" + pair_.owner.job);
    if (std::ranges::any_of(in_doubt.folders, [&](const Folder& folder) {
          return path_below(apart, folder.destination).has_value();
        })) {
      if (const auto made = make_private(apart); !made) return pair_.count_problem(made.error());
    }
    push().send(in_doubt);
    for (const auto& folder : in_doubt.folders) {
      for (const auto& entry : folder.entries) {
        if (problem_count() > before) return;
        delivery_.notes.push_back(
            text("the checkpoint {} is saved as {}, since {}",
                 pair_.name_of(folder.known_path(entry)), folder.destination_of(entry),
                 is_superseded_ ? "a later run of the job has started"
                                : "the job may have been stopped while writing it"));
        if (folder.info) break;
      }
    }
  }

  void send_checkpoints(const Listing& checkpoints, const Push::Commit& commit) {
    const uint64_t before = problem_count();
    checkpoints.for_each([&](const Folder& folder, const Entry& entry) {
      const auto kept = previous_.keep(pair_.name_of(folder.known_path(entry)), entry.info,
                                       !rule_.job_is_running);
      if (!kept) pair_.count_problem(kept.error());
    });
    const bool are_kept = problem_count() == before;
    push().send_together(checkpoints, [&](const Problems& problems) {
      if (!commit(problems) || !are_kept) return false;
      const auto recorded = record(true);
      if (!recorded) pair_.count_problem(recorded.error());
      return recorded.has_value();
    });
  }

  // Where the origin takes no new file, the checkpoints lie deeper, and go without the record.
  Result<> record(bool has_checkpoint) {
    if (is_in_place_) return {};  // the next job copies everything anyway
    TRY(pair_.index.load());
    auto recorded = record_saved_files(sources_.job.workspace, pair_.index, has_checkpoint);
    return recorded || recorded.error().code == EACCES ? Result<>{} : recorded;
  }

  // Only after a delivery that brought all that it should.
  Result<> tidy_up(bool has_doubts) {
    const bool was_all = is_in_place_
                             ? rule_.everything
                             : !rule_.job_is_running || rule_.is_provisional() || rule_.checkpoints;
    const bool may_have_saved = is_in_place_ || !sources_.checkpoints.empty() ||
                                pair_.index.find("", kIntentPath).has(IndexEntry::kDisposable);
    if (problem_count() > 0 || !was_all || !may_have_saved || delivery_.has_late_renames) return {};
    TRY(pair_.index.load());
    const bool is_busy =
        delivery_.busy || pair_.report().is_overtaken || (is_in_place_ && has_doubts);
    const Problems problems = remove_remote(
        pair_,
        removed_names(sources_, is_busy, std::min(waiting_since_, push().order().missed_since())),
        directories_);
    // What only a save has left behind is in the way, and no reason to hold the job's scratch.
    if (is_in_place_) delivery_.problems.add(problems);
    for (const auto& error : is_in_place_ ? std::vector<Error>{} : problems.first)
      delivery_.notes.push_back(error.message);
    if (sources_.checkpoints.empty()) return {};
    if (rule_.verify != Verify::index || rule_.job_is_running) best_effort(record(false));
    if (rule_.job_is_running || rule_.verify == Verify::index) return {};
    TRY(pair_.index.load());
    for (auto& note : previous_.settle(pair_.index)) delivery_.notes.push_back(std::move(note));
    return {};
  }

  // The closest of the places that the rule names.
  void reach(const std::string& address) {
    const std::string path = shown_path(normal_path(address));
    const std::lock_guard lock(mutex_);
    std::string_view closest;
    for (const auto& place : delivery_.places) {
      if (place.size() > closest.size() && path.starts_with(place + "/")) closest = place;
    }
    add_once(reached_, std::string(closest.empty() ? parent_path(path) : closest));
  }

  const Sources& sources_;
  const DeliveryRule& rule_ = sources_.rule;
  Pair& pair_ = sources_.pair;
  Delivery& delivery_;
  const Context& context_ = sources_.job.context();
  bool is_in_place_ = context_.layout.is_in_place();
  // Then all checkpoints go beside the saved ones, from which a later run has gone on.
  bool is_superseded_ =
      !context_.plan.checkpoints.empty() && rule_.elsewhere.empty() &&
      rule_.trigger != Trigger::mirror &&
      (is_superseded(context_) || (sources_.job.is_late && was_continued(sources_.job.workspace)));
  RemoteDirectories directories_{pair_};
  Previous previous_{context_, sources_.events};
  std::vector<Route> routes_;
  std::optional<Push> push_;
  LateMarkers markers_{pair_};
  int64_t waiting_since_ = INT64_MAX;
  std::mutex mutex_;
  Strings reached_;
};

Result<> deliver_scratch(const Job& job, const DeliveryRule& rule, Delivery& delivery) {
  Workspace& workspace = job.workspace;
  const Context& context = job.context();
  const Places places =
      places_of(workspace, rule.environment != nullptr ? *rule.environment : context.environment);
  if (!TRY(workspace.has_scratch())) return cannot("open", places.scratch, ENOENT);
  const bool is_in_place = context.layout.is_in_place();
  if (!is_in_place) chmod(places.scratch.c_str(), 0700);
  Index index(rule.without_index ? "" : index_path(workspace));
  TRY(index.load());
  FactSet events = write_events(workspace);
  TRY(events.load());
  if (rule.is_provisional() && !is_in_place &&
      !index.find("", kIntentPath).has(IndexEntry::kDisposable)) {
    index.put({.name = "", .path = kIntentPath, .flags = IndexEntry::kDisposable});
    TRY(index.load());
  }

  Moves moves = is_in_place ? TRY(find_moves(index, places.scratch, rule.job_is_running)) : Moves{};
  // Results that have lost their directory make it anew, once the job has ended.
  const bool mirrors = is_in_place && rule.elsewhere.empty() && TRY(has_origin(workspace, index));
  if (is_in_place && !mirrors && rule.job_is_running) return cannot("open", context.origin, ENOENT);
  Pair pair =
      pair_of(job, index, places.scratch, context.origin,
              scratch_rule(context, rule, mirrors, delivery.disk_was_full), rule.job_is_running,
              [](const Folder& folder) { return (folder.tag & kReplaces) != 0; });
  const Sources sources{job, rule, places, pair, events, TRY(Checkpoints::of(workspace))};
  if (mirrors) TRY(begin_pass(pair, moves));
  auto done = Deliverer(sources, delivery).run(std::move(moves));
  if (mirrors) end_pass(pair);
  best_effort(index.flush());  // on a full disk, a later look compares the files instead
  if (rule.job_is_running) best_effort(index.compact(is_in_place));
  SyncReport report = pair.take_report();
  if (!is_in_place) report.removed = 0;
  delivery.add(report);
  if (pair.rule.fails_on_both && !rule.job_is_running) delivery.conflicts = TRY(pair.conflicts());
  return done;
}

Result<> deliver_all(const Job& job, const DeliveryRule& rule, Delivery& delivery) {
  if (!rule.without_index)
    TRY(migrate_records(job.workspace,
                        rule.verify == Verify::none ? Destinations::hang : Destinations::ask));
  for (size_t place = 0; rule.layers && place < job.context().layout.cached.size(); ++place)
    best_effort(enter_lower_layer(job, place));
  if (rule.job_is_running) disk_is_full(job.workspace);
  delivery.disk_was_full = TRY(disk_was_full(job.workspace));
  if (!rule.elsewhere.empty()) best_effort(Dir::make(rule.elsewhere, 0700));
  if (!rule.empty()) TRY(deliver_scratch(job, rule, delivery));
  // The mirror's next look comes soon enough.
  for (int pass = 1;
       delivery.has_late_renames && rule.everything && rule.trigger != Trigger::mirror &&
       delivery.problems.count == 0 && !delivery.busy && pass < kMostPasses;
       ++pass) {
    const Strings places = std::exchange(delivery.places, {});
    TRY(deliver_scratch(job, rule, delivery));
    for (const auto& place : places) add_once(delivery.places, place);
  }
  if (delivery.has_late_renames && !rule.job_is_running && delivery.problems.count == 0)
    return fail("some renames wait for larger files that have not arrived");
  bool has_written = !rule.empty();
  for (size_t place = 0; rule.layers && place < job.context().layout.cached.size(); ++place)
    has_written = TRY(return_upper_layer(job, rule, place, delivery)) || has_written;
  // A job that has only read is not harmed by a full disk.
  delivery.disk_was_full = delivery.disk_was_full && has_written;
  return {};
}

}  // namespace

Delivery deliver(const Job& job, const DeliveryRule& rule) {
  const auto start = Clock::now();
  Delivery delivery;
  const auto done = !rule.returns_anything() ? Result<>{} : deliver_all(job, rule, delivery);
  if (!done) delivery.problems.add(done.error());
  delivery.completed = done.has_value();
  delivery.seconds = seconds_since(start);
  return delivery;
}

Strings matched_results(Workspace& workspace) {
  const auto lock = workspace.lock();
  Index index(index_path(workspace));
  FactSet events = write_events(workspace);
  if (!lock || !workspace.load() || !load_index(workspace, index) || !events.load()) return {};
  const Config unused;
  const Job job{workspace, unused};
  const DeliveryRule rule = final_rule(workspace.context, Verify::index, Unlisted::ignore);
  const Places places = places_of(workspace, workspace.context.environment);
  Pair pair = pair_of(job, index, places.scratch, places.origin, {}, false);
  Delivery found;
  best_effort(find_changes(
      {job, rule, places, pair, events, Checkpoints::of(workspace).value_or(Checkpoints{})}, rule,
      false, found));
  return found.matched;
}

Result<> note_matched(Workspace& workspace, Strings entries) {
  const Fd lock = TRY(workspace.lock());
  TRY(workspace.load());
  workspace.context.matched = std::move(entries);
  return workspace.save();
}

}  // namespace stagehand
