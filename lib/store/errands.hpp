// All that root asks of "stagehand node errand", which runs as a run's user.
#pragma once

#include "store/keeping.hpp"

namespace stagehand {

enum class Errand : uint8_t {
  conclude,       // return what is left
  rescue,         // the destinations hang: put it in scratch.rescue_dir
  move_to_store,  // move a scratch that the user owns to where the site does not wipe it
  announce,       // tell the user that the results are held, and why
  expire,         // give the results up, and tell the user why
  start,          // stage for a task that cannot reach the program; `why` is its request
};
inline Strings names_of(Errand /*any*/) {
  return {"conclude", "rescue", "move_to_store", "announce", "expire", "start"};
}

struct ErrandRequest {
  Errand errand = Errand::conclude;
  std::string why{};
  std::optional<int64_t> restarts{};  // the job's count now, where Slurm has told it
  std::string run{};
  std::string config_path{};
  std::string config_text{};  // the user may not be able to read the file
  int64_t milliseconds = 0;   // until root kills it

  static void members(auto& self, auto each) {
    each("errand", self.errand);
    each("why", self.why);
    each("restarts", self.restarts);
    each("run", self.run);
    each("config", self.config_path);
    each("config_text", self.config_text);
    each("milliseconds", self.milliseconds);
  }
};

// The user can fake a reply. That decides the fate of their own scratch, and asks for room as any
// job of theirs could.
struct ErrandReply {
  Fate fate = Fate::hold;
  bool scratch_is_missing = false;
  uint64_t room = 0;                  // the free bytes that the store lacks for the errand
  std::optional<std::string> task{};  // for `start`: the reply, and what the task is to say
  std::optional<std::string> said{};

  static void members(auto& self, auto each) {
    each("fate", self.fate);
    each("missing", self.scratch_is_missing);
    each("room", self.room);
    each("task", self.task);
    each("said", self.said);
  }
};

}  // namespace stagehand
