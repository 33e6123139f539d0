// Read this first: the part that a process plays in a run. Whatever differs between a batch script,
// a step, another node, a container and "stagehand run" is decided here, once.
#pragma once

#include "store/task_request.hpp"

namespace stagehand {

// Who has started the program for the task.
enum class Launcher : uint8_t {
  plugin,
  root,   // in an errand, because the task is in a container and cannot reach the program
  shell,  // "stagehand run"
};

struct Role {
  enum class Kind : uint8_t {
    owner,      // its step returns the results, when the last task on this node has ended
    joiner,     // it works in a scratch whose results another step, or the epilog, returns
    agent,      // it runs no command, and stages or returns as the job's first node tells it
    contained,  // a joiner that is staged from outside, so it has no supervisor and starts no step
    observer,   // it only looks, for "stagehand status"
  };
  // What the scratch ends with. Only a job's scratch outlasts its owner's step.
  enum class Span : uint8_t {
    job,
    step,
    command,  // of "stagehand run", which has no epilog, no other nodes and no later steps
  };
  // Where the task's srun was called.
  enum class Caller : uint8_t {
    unstaged,       // in no staged job or step; so is every batch script
    other_scratch,  // in one with another run, as on another node
    this_scratch,   // in this very run, which is therefore ready and supervised
  };

  Kind kind = Kind::joiner;
  Span span = Span::job;
  Caller caller = Caller::unstaged;
  bool is_first = true;   // among its step's tasks on this node
  bool speaks = true;     // for its job, whose other nodes come to the same conclusions
  int64_t nodes = 1;      // of that span
  std::string directory;  // where the task would start, were it not staged
  std::optional<std::string> place{};  // that directory's name in the caller's scratch
  std::string origin{};                // for a run that this task is the first to stage

  [[nodiscard]] bool owns() const { return kind == Kind::owner; }
  [[nodiscard]] bool is_outermost() const { return caller != Caller::this_scratch; }
  // The name in a run's scratch that stands for `directory`, if there is one.
  [[nodiscard]] std::optional<std::string> place_in(const std::string& run_origin) const;
};

// Pure: it reads nothing but its arguments.
Role role_of(const TaskRequest& request, Launcher launcher, const std::string& directory);

}  // namespace stagehand
