#include "sync/reconcile.hpp"

namespace stagehand {
namespace {

bool is_missing(Change change) { return change == Change::absent || change == Change::gone; }

bool has_old_contents(Change change) {
  return change == Change::same || change == Change::mode || change == Change::touched;
}

Decision after_no_change(Change remote, const Rule& rule) {
  if (remote == Change::same) return {};
  if (rule.pulls) return {is_missing(remote) ? Action::drop : Action::pull};
  if (!rule.resends || has_old_contents(remote) || remote == Change::grew) return {};
  return {is_missing(remote) ? Action::send : Action::keep_both};
}

// Whoever has only touched a file may have copied it there on purpose, so it stays.
Decision after_removal(Change remote, const Rule& rule) {
  if (!rule.deletes) return {};
  if (remote != Change::same && remote != Change::mode) return {Action::forget};
  return {rule.keeps_older ? Action::remove_keeping_older : Action::remove};
}

Decision after_writing(Change local, Change remote, const Rule& rule) {
  const Action replace = rule.keeps_older ? Action::send_keeping_older : Action::send;
  if (is_missing(remote)) return {Action::send};
  if (has_old_contents(remote)) {
    if (local == Change::touched) return {Action::set_attributes};
    return {local == Change::grew ? Action::append : replace};
  }
  if (rule.is_exclusive) return {Action::keep_both, true};
  if (remote == Change::older && !rule.keeps_first)
    return {rule.replaces ? replace : Action::send_keeping_older};
  if (remote == Change::grew && rule.merges) {
    if (local == Change::grew) return {Action::merge};
    if (local == Change::touched) return {Action::set_attributes};
  }
  return {Action::keep_both, rule.fails_on_both};
}

}  // namespace

Decision reconcile(Change local, Change remote, const Rule& rule) {
  if (local == Change::unknown || remote == Change::unknown) return {Action::hold};
  switch (local) {
    case Change::absent:
      return {rule.pulls && !is_missing(remote) ? Action::pull : Action::nothing};
    case Change::same:
      return after_no_change(remote, rule);
    case Change::gone:
      return after_removal(remote, rule);
    // New remote contents follow the name and the mode, and are pulled afterwards.
    case Change::mode:
      return {is_missing(remote) ? Action::send : Action::set_attributes};
    case Change::renamed:
      return is_missing(remote) ? Decision{Action::send, rule.is_exclusive}
                                : Decision{Action::rename};
    default:
      return after_writing(local, remote, rule);
  }
}

}  // namespace stagehand
