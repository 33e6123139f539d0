// What the first node has staged, for the others, so that only it reads the file server.
#pragma once

#include "broadcast/parcel.hpp"
#include "stage/in/locked_cache_entry.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

std::string anchor_of(const CacheVersion& version);
// The scratch, and the cached inputs that the run uses.
Anchors anchors_of(const Workspace& workspace);

// All of scratch but this node's own checkpoints, with what is known of its sources.
Result<Parcel> parcel_of_inputs(const Workspace& workspace);
Result<> unpack_staged(const Workspace& workspace, const ParcelSource& source);

Result<Parcel> parcel_of_version(const CacheVersion& version);
// Gives whether the node has that state of the entry. If so, the run uses it.
Result<bool> use_version(const Workspace& workspace, const std::string& key, const std::string& id);
Result<> unpack_version(const Workspace& workspace, const std::string& key, const std::string& id,
                        const ParcelSource& source);

}  // namespace stagehand
