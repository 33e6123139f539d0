#include "stage/full_disk.hpp"

#include "sys/file_system.hpp"
#include "sys/pause.hpp"
#include "sys/replace_file.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr const char* kDiskName = "disk";

// A write may fail before the very last block has gone.
bool is_full(const std::string& directory) {
  const auto disk = Dir::open(directory).and_then(file_system_of);
  return disk && (disk->free < kMebibyte / 4 || disk->out_of_inodes);
}

}  // namespace

// The upper layers of overlays lie with the records.
bool disk_is_full(const Workspace& workspace) {
  const Dir& work = workspace.directory();
  if (!is_full(workspace.scratch()) &&
      (!workspace.context.layout.has_overlay() || !is_full(work.path())))
    return false;
  best_effort(rewrite_line(work, kDiskName, "full\n", 0600, Durability::cached));
  return true;
}

Result<> start_disk_record(const Workspace& workspace) {
  return rewrite_line(workspace.directory(), kDiskName, "room\n", 0600, Durability::cached);
}

Result<bool> disk_was_full(const Workspace& workspace) {
  const auto line = workspace.directory().read(kDiskName);
  if (!line && line.error().code == ENOENT && !workspace.context.format) return false;
  // A record that is lost may have said so.
  return trim(TRY(if_present(line)).value_or("")) != "room";
}

std::jthread watch_disk(const Workspace& workspace) {
  return std::jthread([own = workspace.clone()](const std::stop_token& stop) {
    while (pause_for(stop, 200ms) && !disk_is_full(own)) {
    }
  });
}

}  // namespace stagehand
