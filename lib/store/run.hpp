// A run: one stay of one job on one node. This is root's record of it, and all that root trusts.
//
//   STORE/JOB.NODE.TOKEN/record   this
//   STORE/JOB.NODE.TOKEN/alive    locked by every step that uses the run
//   STORE/JOB.NODE.TOKEN/work/    the user's own record: the phase, the context, the index
//   STORE/JOB.NODE.TOKEN/held/    the scratch, while it is held
#pragma once

#include "sys/clock.hpp"
#include "sys/dir.hpp"
#include "sys/identity.hpp"

namespace stagehand {

inline constexpr const char* kAliveName = "alive";
inline constexpr const char* kWorkName = "work";
inline constexpr const char* kHeldName = "held";
inline constexpr const char* kViewName = "view";            // in work/, if the tasks get mounts
inline constexpr const char* kTransfersName = "transfers";  // in work/
inline constexpr const char* kToldName = "told";      // in work/, once the user has heard of a hold
inline constexpr const char* kIndexName = "index";    // in work/
inline constexpr const char* kWritesName = "writes";  // in work/
inline constexpr const char* kManifestName =
    "manifest";                                       // in a cache entry; in work/ before format 3
inline constexpr const char* kWorkLockName = "lock";  // in work/; guards staging and delivery

// Who makes, holds and discards a scratch. Root never opens a path that the user has chosen.
enum class ScratchOwner : uint8_t { root, user };
inline Strings names_of(ScratchOwner /*any*/) { return {"root", "user"}; }

struct Run {
  std::string path;  // its directory in the store
  uint32_t job = 0;
  std::string node{};
  std::string owner{};
  Identity identity{};
  bool asked = false;
  std::string scratch{};  // empty where the scratch owner is the user
  uint64_t scratch_inode = 0;
  std::string index{};  // the link that exists while the run is live
  int64_t restarts = 0;
  int64_t created = 0;
  // The slurm.conf of its cluster; empty for "stagehand run". Version 1 has none.
  std::optional<std::string> cluster{};
  std::optional<int64_t> keep{};       // the least time that its results are held, in seconds
  std::optional<std::string> given{};  // a mount that the site has made, for the user to keep
  std::optional<int64_t> project{};    // of its quota
  int64_t held_since = 0;
  // Slurm has just named this job to root, so its identity still holds. Not stored.
  bool is_vouched_for = false;

  static void members(auto& self, auto each) {
    each("job", self.job);
    each("node", self.node);
    each("owner", self.owner);
    Identity::members(self.identity, each);
    each("asked", self.asked);
    each("scratch", self.scratch);
    each("inode", self.scratch_inode);
    each("index", self.index);
    each("restarts", self.restarts);
    each("created", self.created);
    each("cluster", self.cluster);
    each("keep", self.keep);
    each("given", self.given);
    each("project", self.project);
    each("held_since", self.held_since);  // last, since it is rewritten in place
  }

  static Result<Run> load(const std::string& path);
  [[nodiscard]] Result<> save() const;
  [[nodiscard]] ScratchOwner scratch_owner() const {
    return scratch.empty() ? ScratchOwner::user : ScratchOwner::root;
  }
  [[nodiscard]] bool is_version_1() const { return !cluster; }
  [[nodiscard]] bool is_held() const { return held_since != 0; }
  [[nodiscard]] bool was_held_for(Seconds time) const;
  // Whether word that the results are held has reached the job's output or the user's home.
  [[nodiscard]] bool is_user_told() const;
  // Whether its job is still on the node, as far as the node knows.
  [[nodiscard]] bool is_indexed() const;
};

// What the name of a run's directory tells, whatever has become of its record.
struct RunName {
  uint32_t job = 0;
  std::string node;

  static std::optional<RunName> of(std::string_view path);
  // With a new token.
  [[nodiscard]] std::string spelled() const;
};

// Where a scratch that root keeps is now. It is beside its store, even if their root has moved.
std::string beside_store(std::string_view run, std::string_view scratch);

// Shows that the run is in use, for as long as the descriptor is open.
Result<Fd> keep_alive(const std::string& run);
// Whether any process has such a descriptor.
Result<bool> is_alive(const std::string& run);

}  // namespace stagehand
