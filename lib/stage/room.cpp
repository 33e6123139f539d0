#include "stage/room.hpp"

#include <set>
#include <thread>

#include "copy/checksum.hpp"
#include "store/requests.hpp"
#include "store/reservation.hpp"
#include "store/stores.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"
#include "sys/pause.hpp"

namespace stagehand {

namespace {

// Few blocks may mean holes, which the copy keeps, or a server that compresses.
uint64_t bytes_of_copy(const std::string& path, const FileInfo& info) {
  constexpr uint64_t samples = 64;
  const auto file = info.sparse && info.size >= kMebibyte ? open_file(path, O_RDONLY | O_NONBLOCK)
                                                          : fail("dense");
  if (!file) return info.size;
  uint64_t full = 0;
  std::array<char, kPage> page{};
  for (uint64_t i = 0; i < samples; ++i) {
    const size_t count =
        read_at(file->get(), page,
                (info.size / samples * i + info.size / samples / 2) / kPage * kPage, path)
            .value_or(0);
    if (!is_zeros({page.data(), count})) ++full;
  }
  return info.size / samples * full;
}

}  // namespace

uint64_t room_for(const Listing& listing) {
  constexpr uint64_t half_a_block = 2048;
  uint64_t bytes = 0;
  std::set<std::pair<uint32_t, uint64_t>> linked;
  for (const auto& folder : listing.folders) {
    for (const auto& entry : folder.entries) {
      if (entry.info.has_other_names && !linked.emplace(entry.info.device, entry.info.inode).second)
        continue;
      bytes += (entry.info.sparse ? bytes_of_copy(folder.source_of(entry), entry.info)
                                  : entry.info.size) +
               half_a_block;
    }
  }
  return bytes;
}

Result<> need_room(const Job& job, const std::string& directory, uint64_t needed,
                   std::string_view what, std::string_view remedy) {
  const Dir place = TRY(Dir::open(directory));
  const Dir store = TRY(Dir::open(job.workspace.store()));
  const bool is_by_store = TRY(info_of(directory)).device == TRY(info_of(store.path())).device;
  const bool is_shared = is_by_store || !job.context().layout.is_given.value_or(false);
  const uint64_t reserved = is_shared ? reserved_for_others(job.workspace.run()) : 0;
  // Under a project quota, scratch shows only what is left of its own.
  const auto free = [&]() -> Result<uint64_t> {
    return TRY(file_system_of(is_by_store ? store : place)).free;
  };
  needed = std::max<uint64_t>(needed, 1);
  if (TRY(free()) >= needed + reserved) return {};
  if (job.room >= 0 && is_by_store) ask_for_room(job.room, needed + reserved);
  const uint64_t left = TRY(free());
  if (left >= needed + reserved) return {};
  const bool is_reserved = left >= needed;
  return Failure(Error{text("not enough space in {} on {}: {} free{}, and {} {}{}", directory,
                            job.context().node, format_size(left),
                            reserved == 0 ? ""
                                          : text(", of which {} is promised to other jobs",
                                                 format_size(std::min(reserved, left))),
                            what, format_size(needed), remedy),
                       is_reserved ? kRoomIsReserved : ENOSPC});
}

// Anyone can hold the lock, so it is not waited for long.
Result<> claim_room(const Job& job) {
  const uint64_t size = job.context().plan.scratch_size;
  const auto take_turn = [&] {
    return open_file(join_path(job.workspace.store(), kPromisesName), O_RDONLY | O_DIRECTORY)
        .and_then([](Fd store) { return take_lock(std::move(store), "", Waiting::give_up); });
  };
  auto turn = size == 0 ? Fd() : take_turn();
  for (int tries = 0; !turn && tries < 500; ++tries, turn = take_turn())
    std::this_thread::sleep_for(10ms);
  TRY(need_room(job, job.context().layout.scratch, size, "the job asked for"));
  if (size > 0) best_effort(write_reservation(job.workspace.run(), {size}));
  return {};
}

std::jthread keep_reservation(const Workspace& workspace) {
  const uint64_t size = workspace.context.plan.scratch_size;
  if (size == 0) return {};
  return std::jthread([size, run = workspace.run(),
                       scratch = workspace.context.layout.scratch](const std::stop_token& stop) {
    for (Clock::duration between = 5s; pause_for(stop, std::chrono::ceil<Milliseconds>(between));) {
      const auto start = Clock::now();
      best_effort(write_reservation(run, {size, disk_usage(scratch)}));
      between = std::max<Clock::duration>(5s, 100 * (Clock::now() - start));
    }
  });
}

}  // namespace stagehand
