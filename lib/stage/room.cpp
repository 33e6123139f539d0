#include "stage/room.hpp"

#include <sys/file.h>

#include <thread>

#include "sys/file_system.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

void ask_for_room(const Dir& work, uint64_t needed) {
  const auto evictor = work.open_file(text("../{}", kEvictorName), O_RDONLY);
  if (!evictor || !replace_file(work, kRoomName, std::to_string(needed), 0600, Durability::cached))
    return;
  while (work.contains(kRoomName) && flock(evictor->get(), LOCK_SH | LOCK_NB) != 0) {
    std::this_thread::sleep_for(20ms);
  }
}

}  // namespace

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

Result<> make_room(const Job& job, uint64_t needed, std::string_view what) {
  const Dir scratch = TRY(Dir::open(job.workspace.scratch()));
  needed = std::max<uint64_t>(needed, 1);
  if (TRY(file_system_of(scratch)).free >= needed) return {};
  ask_for_room(job.workspace.directory(), needed);
  const uint64_t free = TRY(file_system_of(scratch)).free;
  if (free >= needed) return {};
  return fail("not enough space in {} on {}: {} free, and {} {}; ask for less, or for another node",
              scratch.path(), job.context().node, format_size(free), what, format_size(needed));
}

}  // namespace stagehand
