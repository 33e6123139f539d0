// A store holds the runs and the cache of one root: ROOT/.stagehand, or scratch.state_dir for a
// $TMPDIR root. "stagehand run" has one for each user.
#pragma once

#include "config/config.hpp"
#include "sys/dir.hpp"

namespace stagehand {

inline constexpr const char* kStoreName = ".stagehand";
// Only root can list a store. What is in a run is closed to all but its user.
inline constexpr mode_t kStoreMode = 0711;
// In a store; see root/lists.hpp.
inline constexpr const char* kUsersName = "users";
inline constexpr const char* kPromisesName = "promises";
inline constexpr const char* kSlotsName = "slots";  // without transfer.slots_dir
inline constexpr const char* kLockName = ".lock";   // in a store, held while a run is made

// The name that something gets when it was in our way, and is not ours to delete.
std::string found_name(std::string_view name);

// Opens a directory that only its owner, who must be the caller, can write in. It is made if it is
// missing. Anything else of that name was planted, and is moved aside.
Result<Dir> open_private(const Dir& parent, const std::string& name, mode_t mode);
Result<Dir> open_private(const std::string& path, mode_t mode);

// The store of one of scratch.roots on a node.
std::string store_of(const std::string& root, const Config& config, const std::string& node);
// Where the caller's "stagehand run" keeps its runs on this machine.
std::string own_store();
// Notes a store in scratch.state_dir, so that it is found after scratch.roots has changed.
Result<> remember_store(const std::string& store, const Config& config, const std::string& node);
// The stores that the configuration names or that were remembered, unless they are known to be
// absent.
Strings stores_of(const Config& config, const std::string& node);

// The directories of one job's runs, or with no job, of all.
// A user gets only their own.
Result<Strings> runs_in(const std::string& store, std::optional<uint32_t> job = std::nullopt);

// The device of a directory, if it is on a disk of the node's and the caller can write in it.
std::optional<uint32_t> local_disk_at(const char* path);
// For a job that names no $TMPDIR of its own. /var/tmp outlasts a reboot, but a /tmp on a disk of
// its own is where the site has made room.
std::string default_temporary_root();

}  // namespace stagehand
