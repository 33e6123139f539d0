// Bringing another node's changes into scratch. Nothing that this node has changed meanwhile is
// lost. The caller holds the workspace's lock.
#pragma once

#include "stage/nodes/agreement.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

// On the other nodes, before a step. What one of them has changed too waits for the next gathering.
Result<> take_from_first(const Job& job, Agreement& agreement, ParcelReader& parcel);

// On the first node, after a step. Lines that several nodes have appended are joined. Gives the
// names of which they have made different versions, each of which is kept.
Result<Strings> take_from_peer(const Job& job, Agreement& agreement, const std::string& node,
                               ParcelReader& parcel);

// For files of which the nodes of a job have made different versions.
std::string shared_file_message(const Strings& files);

}  // namespace stagehand
