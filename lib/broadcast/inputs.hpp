// What the first node has staged, for the others, so that only it reads the file server.
#pragma once

#include "broadcast/parcel.hpp"
#include "stage/in/cache_shelf.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

std::string anchor_of(const CacheVersion& version);
// The scratch, and the cached inputs that the run uses.
Anchors anchors_of(const Workspace& workspace);

// What a tree takes on another node's disk.
uint64_t room_for(const Tree& tree);

// All of scratch, with what is known of its sources.
Result<> pack_inputs(const Workspace& workspace, const Tree& tree, ParcelWriter& parcel);
Result<> unpack_staged(const Job& job, ParcelReader& parcel);

Result<> pack_version(const CacheVersion& version, const Tree& tree, ParcelWriter& parcel);
// Gives whether the node has that state of the entry. If so, the run uses it.
Result<bool> use_version(const Workspace& workspace, const std::string& key, const std::string& id);
Result<> unpack_version(const Workspace& workspace, const std::string& key, const std::string& id,
                        ParcelReader& parcel);

}  // namespace stagehand
