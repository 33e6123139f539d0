// Whether scratch has room, and asking root to make some.
#pragma once

#include "stage/transfer.hpp"

namespace stagehand {

// In the run's directory: root holds a lock on it while it will answer.
inline constexpr const char* kEvictorName = "evictor";
// In the workspace: the free bytes that are wanted. Root removes it when it has done what it can.
inline constexpr const char* kRoomName = "room";

uint64_t room_for(const Listing& listing);
// `what` is such as "the inputs take".
Result<> make_room(const Job& job, uint64_t needed, std::string_view what);

}  // namespace stagehand
