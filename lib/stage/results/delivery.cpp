#include "stage/results/delivery.hpp"

#include <algorithm>

#include "stage/checkpoint/previous.hpp"
#include "stage/checkpoint/saved_files.hpp"
#include "stage/results/departures.hpp"
#include "stage/results/installs.hpp"
#include "stage/results/removals.hpp"
#include "stage/results/sender.hpp"
#include "stage/results/sorting.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

class Deliverer {
 public:
  Deliverer(const Job& job, const DeliveryRule& rule)
      : job_(job),
        rule_(rule),
        places_(places_of(job.workspace, rule.environment != nullptr ? *rule.environment
                                                                     : job.context().environment)),
        books_(job.workspace) {}

  Delivery run() {
    const auto start = Clock::now();
    const auto done = rule_.empty() && !rule_.installs ? Result<>{} : deliver();
    if (!done) delivery_.problems.add(done.error());
    delivery_.completed = done.has_value();
    delivery_.seconds = seconds_since(start);
    return std::move(delivery_);
  }

 private:
  Result<> deliver() {
    TRY(books_.manifest.load());
    if (!rule_.empty()) TRY(deliver_scratch());
    if (rule_.installs) return_installs(job_, rule_, books_, delivery_);
    best_effort(books_.baselines.flush());
    best_effort(
        books_.manifest.flush());  // on a full disk, a later look compares the files instead
    return {};
  }

  Result<> deliver_scratch() {
    if (!TRY(job_.workspace.has_scratch())) return cannot("open", places_.scratch, ENOENT);
    if (!is_in_place_) chmod(places_.scratch.c_str(), 0700);
    if (is_in_place_ && rule_.elsewhere.empty()) {
      const auto cleared = clear_the_way(job_, books_);
      if (!rule_.job_is_running) settle_missing(job_.workspace, books_);
      TRY(Result<>(cleared));
      TRY(books_.manifest.load());
    } else if (is_in_place_) {
      books_.placements = books_.ledger.read();
    }
    TRY(books_.baselines.load());
    books_.checkpoints = TRY(Checkpoints::of(job_.workspace));
    TRY(rule_.job_is_running ? save() : finish());
    delivery_.places = rule_.elsewhere.empty() ? sender_.reached() : Strings{rule_.elsewhere};
    return {};
  }

  Result<Changes> find(const DeliveryRule& rule, Delivery& delivery) const {
    Changes changes = TRY(find_changes(job_, rule, places_, books_.manifest, books_.baselines,
                                       books_.placements, delivery));
    if (rule.elsewhere.empty())
      sort_out(changes, {places_, books_.checkpoints, books_.manifest, books_.baselines});
    return changes;
  }

  // A checkpoint never arrives without the files that it refers to.
  Result<> finish() {
    Changes changes = TRY(find(rule_, delivery_));
    if (send_companions(changes))
      send_checkpoints(changes, [](const Problems& problems) { return problems.count == 0; });
    send_others(changes);
    if (rule_.elsewhere.empty() && !changes.superseded) tidy_up(!changes.in_doubt.empty());
    return {};
  }

  // The checkpoints are copied first and appear last. So their saved files, which are looked for in
  // between, are at least as far as they were when the checkpoints were written.
  Result<> save() {
    const int64_t began = wall_clock();
    DeliveryRule first = rule_;
    if (rule_.is_periodic()) {
      first.everything = false;
      first.specs.clear();
    }
    Delivery looked;
    const Changes ready = books_.checkpoints.empty() ? Changes{} : TRY(find(first, looked));
    if (rule_.is_periodic()) delivery_.problems.add(looked.problems);
    if (ready.checkpoints.totals().files == 0 && rule_.is_periodic() &&
        (!is_in_place_ || looked.busy)) {
      delivery_.busy = looked.busy;
      sender_.copy(ready, ready.in_doubt);
      return {};
    }
    if (rule_.is_provisional() && !is_in_place_) {
      books_.placements = books_.ledger.read();
      books_.manifest.add(fact::provisional());
    }
    Result<> outcome;
    const auto send_rest = [&] {
      auto rest = find(rule_, delivery_);
      if (!rest) outcome = Failure(rest.error());
      const bool arrived = rest && send_companions(*rest);
      if (rest) send_others(*rest);
      return arrived;
    };
    if (ready.checkpoints.empty()) send_rest();
    send_checkpoints(ready, [&](const Problems& problems) {
      const bool is_one_generation =
          !rule_.is_periodic() || (rule_.last_signal() < began && is_still(ready.checkpoints));
      const bool is_complete = problems.count == 0 && is_one_generation;
      const bool arrived = (is_complete || !rule_.is_periodic()) && send_rest();
      if (!is_one_generation) delivery_.busy = true;
      return is_complete && arrived;
    });
    if (!ready.superseded && outcome) tidy_up(false);
    return outcome;
  }

  // What was copied early may have been written again while the others were. One that has gone was
  // rotated.
  [[nodiscard]] bool is_still(const Listing& checkpoints) const {
    if (rule_.trigger == Trigger::overdue || checkpoints.totals().files == 1) return true;
    return std::ranges::all_of(checkpoints.folders, [](const Folder& folder) {
      return std::ranges::all_of(folder.entries, [&](const Entry& entry) {
        return info_of(folder.source_of(entry), Links::keep).value_or(entry.info).modified ==
               entry.info.modified;
      });
    });
  }

  // All that goes to its own place in the origin. Gives whether it has arrived.
  bool send_companions(Changes& changes) {
    const uint64_t before = delivery_.problems.count;
    const auto at_home = [&](Listing& listing) {
      Listing home;
      const auto others = std::ranges::stable_partition(listing.folders, [&](const Folder& folder) {
        return changes.checkpoints.empty() || (folder.tag & kRenamed) == 0;
      });
      home.folders.assign(std::make_move_iterator(listing.folders.begin()),
                          std::make_move_iterator(others.begin()));
      listing.folders.erase(listing.folders.begin(), others.begin());
      return home;
    };
    sender_.copy(changes, at_home(changes.writes));
    sender_.copy(changes, sender_.append(changes, at_home(changes.appends)));
    return delivery_.problems.count == before;
  }

  void send_others(Changes& changes) {
    sender_.copy(changes, std::move(changes.writes));
    sender_.copy(changes, sender_.append(changes, std::move(changes.appends)));
    const uint64_t before = delivery_.problems.count;
    const Listing in_doubt = changes.in_doubt;
    sender_.copy(changes, in_doubt);
    if (delivery_.problems.count == before) tell_of(in_doubt, changes.superseded);
    for (auto& archive : changes.archives) sender_.pack(archive);
  }

  void tell_of(const Listing& in_doubt, bool superseded) {
    for (const auto& folder : in_doubt.folders) {
      for (const auto& entry : folder.entries) {
        delivery_.notes.push_back(
            text("the checkpoint {} is saved as {}, since {}",
                 places_.name_of(folder.known_path(entry)), folder.destination_of(entry),
                 superseded ? "a later run of the job has started"
                            : "the job may have been stopped while writing it"));
        if (folder.info) break;
      }
    }
  }

  void send_checkpoints(const Changes& changes, const Sender::Commit& commit) {
    Problems unkept;
    for (const auto& folder : changes.checkpoints.folders) {
      for (const auto& entry : folder.entries) {
        const auto kept = previous_.keep(places_.name_of(folder.known_path(entry)), entry.info,
                                         !rule_.job_is_running);
        if (!kept) unkept.add(kept.error());
      }
    }
    delivery_.problems.add(unkept);
    sender_.copy(changes, changes.checkpoints, [&](const Problems& problems) {
      if (!commit(problems) || unkept.count > 0) return false;
      const auto recorded = record(true);
      if (!recorded) delivery_.problems.add(recorded.error());
      return recorded.has_value();
    });
  }

  // Where the origin takes no new file, the checkpoints lie deeper, and go without the record.
  Result<> record(bool has_checkpoint) {
    if (is_in_place_) return {};  // the next job copies everything anyway
    const Placements placements = books_.ledger.read();
    if (!has_checkpoint && std::ranges::none_of(placements, [](const auto& one) {
          return one.second.role == Placed::Role::checkpoint;
        }))
      return {};
    auto recorded = record_saved_files(job_.workspace, placements);
    return recorded || recorded.error().code == EACCES ? Result<>{} : recorded;
  }

  // One that a save met does not count if the job has since removed its file.
  void find_conflicts(const Placements& placements) {
    for (const auto& [name, placed] : placements) {
      const std::string own = join_path(places_.origin, name);
      if (placed.path == own || !holds(placed.path, job_.context().suffix())) continue;
      const auto info = info_of(join_path(places_.scratch, name), Links::keep);
      if (info && !books_.manifest.knows(fact::cut_off(name, *info)))
        delivery_.conflicts.push_back(own);
    }
  }

  // Only after a delivery that brought all that it should.
  void tidy_up(bool has_doubts) {
    const bool may_have_saved =
        !books_.checkpoints.empty() || books_.manifest.knows(fact::provisional());
    const bool was_all = !rule_.job_is_running || rule_.is_provisional() || rule_.checkpoints;
    if (delivery_.problems.count > 0 ||
        (is_in_place_ ? !rule_.everything : !may_have_saved || !was_all))
      return;
    const Placements placements =
        is_in_place_ && !sender_.has_sent() ? std::move(books_.placements) : books_.ledger.read();
    const CopyReport removed =
        remove_placed(job_,
                      departed(job_, rule_, placements, books_.missing,
                               delivery_.busy || (is_in_place_ && has_doubts)),
                      books_.ledger);
    // What stays behind is only in the way, and no reason to hold the job's scratch.
    for (const auto& error : removed.problems.first) delivery_.notes.push_back(error.message);
    if (is_in_place_) delivery_.removed = removed.copied.files;
    if (is_in_place_ && !rule_.job_is_running) find_conflicts(placements);
    if (books_.checkpoints.empty()) return;
    if (rule_.verify != Verify::manifest || rule_.job_is_running) best_effort(record(false));
    if (rule_.job_is_running || rule_.verify == Verify::manifest) return;
    for (auto& note : previous_.settle(books_.ledger.read()))
      delivery_.notes.push_back(std::move(note));
  }

  const Job& job_;
  const DeliveryRule& rule_;
  bool is_in_place_ = job_.context().layout.is_in_place();
  Places places_;
  Books books_;
  Delivery delivery_;
  Sender sender_{job_, rule_, places_, books_, delivery_};
  Previous previous_{job_.context(), books_.manifest};
};

}  // namespace

Delivery deliver(const Job& job, const DeliveryRule& rule) { return Deliverer(job, rule).run(); }

Strings matched_results(Workspace& workspace) {
  const auto lock = workspace.lock();
  Books books(workspace);
  Delivery found;
  if (!lock || !workspace.load() || !books.manifest.load()) return {};
  const Config unused;
  best_effort(find_changes({workspace, unused},
                           final_rule(workspace.context, Verify::manifest, Unlisted::ignore),
                           places_of(workspace, workspace.context.environment), books.manifest,
                           books.baselines, books.placements, found));
  return found.matched;
}

Result<> note_matched(Workspace& workspace, Strings entries) {
  const Fd lock = TRY(workspace.lock());
  TRY(workspace.load());
  workspace.context.matched = std::move(entries);
  return workspace.save();
}

}  // namespace stagehand
