// What to do about one name, given what has become of it at each end. Nothing here touches a file.
#pragma once

#include <cstdint>

namespace stagehand {

// One end of a name, compared with its own stamp in the index. So two clocks never meet.
enum class Change : uint8_t {
  absent,  // it has no stamp, and no file
  same,
  mode,     // new attributes, with the same contents and time
  touched,  // a new time, with the same contents
  renamed,  // local only: the file has another name now
  grew,     // the old contents are an intact start of the new
  changed,
  created,  // it has no stamp, and a file that was made while the job ran
  older,    // remote only: it has no stamp, and a file from before the job
  gone,
  unknown,  // it could not be looked at
};

enum class Action : uint8_t {
  nothing,
  hold,
  send,
  send_keeping_older,  // the remote file moves to replaced-JOBID
  append,
  merge,  // append, among the lines that others have added
  set_attributes,
  rename,
  keep_both,  // the local file lands beside the remote one
  pull,
  drop,  // remove the local file
  remove,
  remove_keeping_older,
  forget,
};

// What sets one kind of synchronisation apart from another.
struct Rule {
  bool pulls = false;    // the remote end's changes come in
  bool resends = false;  // a local file is sent again unless the remote one still has its contents
  bool deletes = false;  // a local removal is repeated
  // Nobody else should be writing. So a name that both ends have made, changed or moved is a
  // conflict, even with equal results: it may have been a counter or a claim.
  bool is_exclusive = false;
  bool merges = false;         // two ends' added lines
  bool fails_on_both = false;  // having to keep both versions is a conflict
  bool keeps_first = false;    // a remote file that the job never saw stays, however old it is
  bool replaces = false;       // an older file that the job never saw need not be kept
  bool keeps_older = false;    // no remote version is given up: the local one may be cut short
};

struct Decision {
  Action action = Action::nothing;
  bool is_conflict = false;  // the job fails
  bool operator==(const Decision&) const = default;
};

Decision reconcile(Change local, Change remote, const Rule& rule);

}  // namespace stagehand
