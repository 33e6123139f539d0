#include "stage/checkpoint/checkpoint_choice.hpp"

#include "sync/scan.hpp"
#include "sys/lease.hpp"

namespace stagehand {
namespace {

// A program may write a checkpoint in several goes, or as several files.
bool is_recent(const FileInfo& info) { return wall_clock() - info.changed < kNanosecondsASecond; }

}  // namespace

CheckpointChoice::CheckpointChoice(const Checkpoints& checkpoints, const Places& places,
                                   const DeliveryRule& rule, const Context& context,
                                   const Index& index, const FactSet& events)
    : checkpoints_(checkpoints),
      places_(places),
      rule_(rule),
      context_(context),
      index_(index),
      events_(events) {
  if (context.plan.checkpoints.empty()) return;
  int count = 0;
  bool is_busy = false;
  checkpoints.for_each("", [&](const std::string& name, const FileInfo& info) {
    if (events.knows(fact::log(name, info))) return;
    ++count;
    const std::string destination = join_path(places.origin, name);
    if (input_entry(index, name, info) || has_local_stamp(index.find(name), info)) return;
    const std::string source = join_path(places.scratch, name);
    std::string actual = real_path(source).value_or(source);
    const bool is_open = rule.job_is_running
                             ? is_being_written(actual)
                             : !is_ready({source, destination, info, 0, actual}, name);
    if (!is_open && !(rule.is_periodic() && is_recent(info))) return;
    is_busy = true;
    hold_back_around(name, is_open);
  });
  waits_for_quiet_ = rule.trigger == Trigger::periodic && is_busy && count > 1;
}

// A directory that a pattern spells out may be one checkpoint, or the home of many.
void CheckpointChoice::hold_back_around(std::string_view name, bool is_open) {
  for (name = parent_path(name);
       !name.empty() && checkpoints_.cover(name) && !held_back_.contains(name);
       name = parent_path(name)) {
    if (info_of(join_path(places_.origin, name))) return;
    if (checkpoints_.spell_out(name) && ((!is_open && rule_.trigger == Trigger::overdue) ||
                                         !Dir::open(join_path(places_.scratch, name))
                                              .and_then(&Dir::directory_names)
                                              .value_or(Strings{})
                                              .empty()))
      return;
    held_back_.emplace(name);
  }
}

bool CheckpointChoice::is_ready(const Found& file, std::string_view name) const {
  // A program links to a checkpoint when it has finished it.
  const auto link = file.source == file.actual ? fail("none") : info_of(file.source, Links::keep);
  const bool seen_whole = events_.knows(fact::whole(name, file.info)) ||
                          (link && link->is_link() && file.info.modified <= link->changed);
  if (!rule_.job_is_running) return seen_whole || input_entry(index_, name, file.info);
  if (is_being_written(file.actual)) return false;
  if (!rule_.is_periodic()) return true;
  if (rule_.last_signal() != 0) return seen_whole;
  if (!is_recent(file.info)) return true;
  const int64_t interval = context_.plan.checkpoint_interval().count() * kNanosecondsASecond;
  const auto last = info_of(file.destination);
  // A smaller one may be in the making, but a program may also never pause.
  return last ? file.info.size >= last->size || (seen_whole && rule_.trigger == Trigger::overdue)
              : seen_whole || wall_clock() - context_.started > 2 * interval;
}

Saving CheckpointChoice::of(const Found& found, std::string_view name) const {
  if (waits_for_quiet_) return Saving::later;
  if (held_back_.contains(name)) return rule_.job_is_running ? Saving::later : Saving::unfinished;
  // A link to the latest checkpoint waits for it.
  if (found.info.is_link() && rule_.job_is_running &&
      held_back_.contains(places_.name_of(real_path(found.actual).value_or(""))))
    return Saving::later;
  if (!found.info.is_regular() || is_ready(found, name)) return Saving::now;
  return rule_.job_is_running ? Saving::later : Saving::beside;
}

}  // namespace stagehand
