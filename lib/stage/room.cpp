#include "stage/room.hpp"

#include "store/requests.hpp"
#include "sys/file_system.hpp"

namespace stagehand {

uint64_t room_for(const Listing& listing) {
  constexpr uint64_t half_a_block = 2048;
  uint64_t bytes = 0;
  for (const auto& folder : listing.folders) {
    for (const auto& entry : folder.entries) {
      if (!entry.info.sparse && !entry.info.has_other_names)
        bytes += entry.info.size + half_a_block;
    }
  }
  return bytes;
}

Result<> need_room(const Job& job, const std::string& directory, uint64_t needed,
                   std::string_view what) {
  const Dir place = TRY(Dir::open(directory));
  needed = std::max<uint64_t>(needed, 1);
  if (TRY(file_system_of(place)).free >= needed) return {};
  if (job.room >= 0 && TRY(info_of(directory)).device == TRY(info_of(job.workspace.store())).device)
    ask_for_room(job.room, needed);
  const uint64_t free = TRY(file_system_of(place)).free;
  if (free >= needed) return {};
  return fail("not enough space in {} on {}: {} free, and {} {}; ask for less, or for another node",
              directory, job.context().node, format_size(free), what, format_size(needed));
}

}  // namespace stagehand
