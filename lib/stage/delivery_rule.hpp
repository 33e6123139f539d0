// What to return.
#pragma once

#include <functional>

#include "stage/context.hpp"
#include "sync/entry.hpp"
#include "sync/reconcile.hpp"

namespace stagehand {

// When a file that the index calls delivered need not be sent again.
enum class Verify : uint8_t {
  index,        // always: scratch is not about to go, or the user has had the file
  sent,         // if it went to its own destination
  destination,  // if it is seen there now
  none,         // never: the destinations hang
};

// Unlisted files are the job's new files that the rule does not name.
enum class Unlisted : uint8_t {
  ignore,
  guard,  // count them if a pattern has missed, since they may be what was meant
  count,  // count them in any case
  bring,  // return them if a pattern has missed
};

// Why a running job's files are sent.
enum class Trigger : uint8_t {
  asked,     // by "put", or by the job's end
  handover,  // the job submits another
  periodic,  // the job did not ask, so it may be in the middle of a checkpoint
  overdue,   // the same, and no quiet moment has come
  mirror,    // the real directory follows the copy; checkpoints wait for a save
};

struct DeliveryRule {
  bool everything = false;  // every new or changed file
  std::vector<Spec> specs{};
  bool checkpoints = false;
  bool layers = false;      // what the job wrote in its cached data and environments
  std::vector<Spec> put{};  // only to be checked at their destinations
  const Environment* environment = nullptr;  // default: the one that was recorded
  bool job_is_running = false;
  Trigger trigger = Trigger::asked;
  // When the job was last told to end, by wall_clock(); 0 if never. That may have cut a checkpoint
  // off.
  std::function<int64_t()> last_signal{};
  // For the mirror: whether a new or changed file goes now. It is called from many threads.
  std::function<bool(const IndexEntry& base, const FileInfo& info, bool is_open)> is_due{};
  Verify verify = Verify::index;
  Unlisted unlisted = Unlisted::ignore;
  std::string elsewhere{};  // a directory that takes all of it, under the names it has in scratch

  bool without_index = false;  // that is damaged, so every file is new

  [[nodiscard]] bool is_periodic() const { return trigger >= Trigger::periodic; }
  // The job may yet change or remove what is sent.
  [[nodiscard]] bool is_provisional() const { return trigger != Trigger::asked; }
  // Of what is in scratch.
  [[nodiscard]] bool empty() const {
    return !everything && specs.empty() && !checkpoints && put.empty();
  }
  [[nodiscard]] bool returns_anything() const { return !empty() || layers; }
};

// What the plan returns when the job ends.
inline DeliveryRule final_rule(const Context& context, Verify verify = Verify::destination,
                               Unlisted unlisted = Unlisted::guard) {
  const Plan& plan = context.plan;
  DeliveryRule rule{
      .everything = context.layout.is_in_place() ||
                    (context.layout.starts_inside && plan.results.empty() && !plan.no_results),
      .specs = plan.results,
      .checkpoints = !plan.checkpoints.empty(),
      .layers = context.layout.has_overlay(),
      .put = context.put,
      .verify = verify,
      .unlisted = unlisted};
  rule.specs.insert(rule.specs.end(), context.at_exit.begin(), context.at_exit.end());
  return rule;
}

// The same while it runs.
inline DeliveryRule saving_rule(const Context& context, Trigger trigger) {
  DeliveryRule rule = final_rule(context, Verify::index, Unlisted::ignore);

  rule.put.clear();
  rule.layers = rule.layers && trigger < Trigger::periodic;
  rule.job_is_running = true;
  rule.trigger = trigger;
  return rule;
}

// The rules that `reconcile` is given. `mirrors`: scratch is the copy of the origin, under --stage.
inline Rule scratch_rule(const Context& context, const DeliveryRule& delivery, bool mirrors,
                         bool disk_was_full) {
  // Another node may have sent its own part of a file that the ranks meant to share. And on a full
  // disk an entry may be lost, so that the job's own lines look like another's.
  return {.resends = delivery.verify == Verify::destination,
          .deletes = mirrors,
          .is_exclusive = mirrors,
          .merges = !mirrors && !disk_was_full,
          .fails_on_both = mirrors || context.nodes,
          .keeps_older = disk_was_full};
}

// Any number of jobs may derive the same file from their data.
inline Rule layer_rule(CachedPath::Kind kind, const DeliveryRule& delivery, bool disk_was_full) {
  return {.resends = delivery.verify == Verify::destination,
          .deletes = true,
          .fails_on_both = kind == CachedPath::Kind::environment,
          .keeps_first = kind == CachedPath::Kind::data,
          .keeps_older = disk_was_full};
}

inline constexpr Rule kPullRule{.pulls = true, .deletes = true, .is_exclusive = true};

}  // namespace stagehand
