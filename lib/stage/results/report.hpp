// What came of a delivery.
#pragma once

#include "copy/listing.hpp"
#include "sync/pair.hpp"

namespace stagehand {

struct Delivery {
  bool completed = false;  // all of scratch that the rule covers was looked at
  Problems problems{};
  Totals returned{};
  uint64_t removed = 0;
  Strings conflicts{};   // names that something else made, changed or moved too
  Strings refusals{};    // why changes to an environment went to another place
  Totals left_behind{};  // unlisted files
  // A required result is missing, or --stage-out matched nothing that the job made or changed.
  bool missed = false;
  Strings matched{};  // entries, as typed, that match something that the job made
  Strings missing{};  // required results
  Strings unmatched{};
  Strings notes{};
  Strings places{};  // where it went
  bool matched_anything = false;
  bool earlier = false;           // something had been delivered before
  bool busy = false;              // a checkpoint was being written, and was passed over
  bool has_late_renames = false;  // which another pass makes, now that the larger files have gone
  bool disk_was_full = false;
  double seconds = 0;

  void add(const SyncReport& report) {
    returned += report.sent;
    removed += report.removed;
    problems.add(report.problems);
    notes.insert(notes.end(), report.notes.begin(), report.notes.end());
    busy = busy || report.is_overtaken;
  }

  [[nodiscard]] bool strands_files() const { return missed && left_behind.files > 0; }
  // Whether scratch has nothing that the user may want and does not have.
  [[nodiscard]] bool is_whole() const {
    return completed && problems.count == 0 && !strands_files();
  }
};

}  // namespace stagehand
