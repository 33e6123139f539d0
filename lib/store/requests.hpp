// The calls that ask something of stagehand-root. root/main.cpp has the table of its requests.
#pragma once

#include "store/errands.hpp"
#include "sys/fd.hpp"
#include "sys/identity.hpp"
#include "sys/record.hpp"

namespace stagehand {

// The owner of a scratch that lasts as long as the job. Any other is a step's number.
inline constexpr std::string_view kWholeJob = "job";

struct Programs {
  std::string for_root;   // stagehand-root
  std::string for_users;  // stagehand
};

// For "open" and "close". All but `owner`, `restarts`, `asked` and `size` comes from Slurm or the
// admin.
struct JobOnNode {
  std::string config_path;
  std::string run_dir;
  std::string node;
  uint32_t job = 0;
  Programs programs{};
  std::string slurm_conf{};
  Identity identity{};
  std::string owner{};
  std::optional<int64_t> restarts{};  // in the epilog, it counts a requeue that has just been made
  bool asked = false;                 // by options, not by scratch.always
  bool is_batch = false;
  std::optional<uint64_t> size{};  // of --stage-scratch
  // "stagehand run" starts the program as its user, and names the one store that it may use.
  std::string own_store{};
  std::optional<int64_t> timeout{};  // the seconds that Slurm gives an epilog

  static void members(auto& self, auto each) {
    each("config", self.config_path);
    each("run_dir", self.run_dir);
    each("node", self.node);
    each("job", self.job);
    each("program", self.programs.for_users);
    each("slurm_conf", self.slurm_conf);
    Identity::members(self.identity, each);
    each("owner", self.owner);
    each("restarts", self.restarts);
    each("asked", self.asked);
    each("batch", self.is_batch);
    each("size", self.size);
    each("store", self.own_store);
    each("timeout", self.timeout);
  }

  // The directory that lists the job's live runs on this node.
  [[nodiscard]] std::string index_path() const;
  // The file that lists the GPU warnings that the job has had on this node.
  [[nodiscard]] std::string gpu_said_path() const { return index_path() + ".gpu"; }
};

struct OpenReply {
  std::string run{};  // its directory; empty if the step wants no scratch and its job has none
  std::string owner{};
  bool is_new = false;

  static void members(auto& self, auto each) {
    each("run", self.run);
    each("owner", self.owner);
    each("new", self.is_new);
  }
};

struct OpenedRun : OpenReply {
  Fd alive{};
  // Only the staging task learns how much room the inputs need, and only root can make it. So the
  // opening lasts until this socket is closed, and takes ask_for_room and ask_to_start on it.
  Fd room{};
};

struct EmptyReply {
  static void members(auto& /*self*/, auto /*each*/) {}
};

struct GcRequest {
  std::string config_path;
  Programs programs;
  Strings nodes;
  bool only_looks = false;

  static void members(auto& self, auto each) {
    each("config", self.config_path);
    each("program", self.programs.for_users);
    each("node", self.nodes);
    each("dry", self.only_looks);
  }
};

struct Collected {
  std::string record;  // the run's directory
  uint32_t job = 0;
  std::string node;
  uid_t user = 0;
  std::string outcome;  // "delivered", "held", "expired", "running" or "failed"; see also foresee
  std::string problem{};

  static void members(auto& self, auto each) {
    each("record", self.record);
    each("job", self.job);
    each("node", self.node);
    each("user", self.user);
    each("outcome", self.outcome);
    each("problem", self.problem);
  }
};

struct GcReply {
  std::vector<Collected> runs;
  Strings warnings;
  Strings evictions{};  // the cache entries that would go

  static void members(auto& self, auto each) {
    each("run", self.runs);
    each("warning", self.warnings);
    each("eviction", self.evictions);
  }
};

// Finds the job's run on this node, or makes one.
Result<OpenedRun> ask_to_open(const JobOnNode& job);
// Returns when the store's disk has that many bytes free, or root has done what it can.
void ask_for_room(int socket, uint64_t bytes);
// For a task in a container: has the program prepare it from outside. `task` is its request.
Result<ErrandReply> ask_to_start(int socket, const std::string& task);
// Has what is left of the job's results returned, and discards or holds each of its runs.
Result<> ask_to_close(JobOnNode job);
Result<GcReply> ask_to_collect(const GcRequest& request);

}  // namespace stagehand
