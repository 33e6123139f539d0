// Whether scratch has room, and asking root to make some.
#pragma once

#include "stage/transfer.hpp"

namespace stagehand {

uint64_t room_for(const Listing& listing);
// `what` is such as "the inputs take".
Result<> need_room(const Job& job, const std::string& directory, uint64_t needed,
                   std::string_view what);

}  // namespace stagehand
