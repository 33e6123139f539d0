// Whether scratch has room, and asking root to make some.
#pragma once

#include <thread>

#include "stage/transfer.hpp"

namespace stagehand {

uint64_t room_for(const Listing& listing);
// `what` is such as "the inputs take".
Result<> need_room(const Job& job, const std::string& directory, uint64_t needed,
                   std::string_view what,
                   std::string_view remedy = "; ask for less, or for another node");

// For --stage-scratch=SIZE: from then on, the room is not reserved to another job.
Result<> claim_room(const Job& job);

// The code of their failure where the room is there, but reserved. Otherwise it is ENOSPC.
inline constexpr int kRoomIsReserved = EUSERS;

// For a scratch that no meter measures: keeps its reservation up to date, until the thread is
// stopped.
std::jthread keep_reservation(const Workspace& workspace);

}  // namespace stagehand
