// A run: one stay of one job on one node. This is root's record of it, and all that root trusts.
//
//   STORE/JOB.NODE.TOKEN/record   this
//   STORE/JOB.NODE.TOKEN/work/    the user's own record (workspace.hpp)
//   STORE/JOB.NODE.TOKEN/held/    the scratch, while it is held
//
// A store is ROOT/.stagehand, or scratch.state_dir for a $TMPDIR root.
#pragma once

#include "config/config.hpp"
#include "sys/dir.hpp"
#include "sys/identity.hpp"

namespace stagehand {

inline constexpr const char* kStoreName = ".stagehand";
// Users may list a store, to find runs of their own. What is in a run is closed to all others.
inline constexpr mode_t kStoreMode = 0755;
inline constexpr const char* kSlotsName = "slots";  // without transfer.slots_dir
inline constexpr const char* kWorkName = "work";
inline constexpr const char* kHeldName = "held";

struct Run {
  std::string path;  // its directory in the store
  uint32_t job = 0;
  std::string node{};
  std::string owner{};
  Identity identity{};
  bool asked = false;
  std::string scratch{};  // empty under $TMPDIR, where the user makes and removes it
  uint64_t scratch_inode = 0;
  std::string index{};  // the link that exists while the run is live
  int64_t restarts = 0;
  int64_t created = 0;
  int64_t held_since = 0;

  static Result<Run> load(const std::string& path);
  [[nodiscard]] Result<> save() const;
  // Whether its job is still on the node, as far as the node knows.
  [[nodiscard]] bool is_indexed() const;
  // For its directory in a store.
  [[nodiscard]] std::string new_name() const;
  [[nodiscard]] bool was_held_for(Seconds time) const;
};

// The name that something gets when it was in our way, and is not ours to delete.
std::string found_name(std::string_view name);

// Opens a directory that only its owner, who must be the caller, can write in. It is made if it is
// missing. Anything else of that name was planted, and is moved aside.
Result<Dir> open_private(const Dir& parent, const std::string& name, mode_t mode);
Result<Dir> open_private(const std::string& path, mode_t mode);

// The store of one of scratch.roots on a node.
std::string store_of(const std::string& root, const Config& config, const std::string& node);
// The stores that the configuration names on this node, whether or not they exist.
Strings stores_of(const Config& config, const std::string& node);
// The runs of one job, or with no job, of all. Those that cannot be read are left out.
std::vector<Run> runs_in(const std::string& store, std::optional<uint32_t> job = std::nullopt);

}  // namespace stagehand
