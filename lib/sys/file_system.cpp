#include "sys/file_system.hpp"

#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <memory>

#include "sys/mount_table.hpp"
#include "sys/path.hpp"

namespace stagehand {

Result<FileSystem> file_system_of(const Dir& directory) {
  constexpr std::array<uint32_t, 14> remote{
      0x6969,      // NFS
      0x0bd00bd0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00c36400,  // Ceph
      0xaad7aaea,  // PanFS
      0x18031977,  // WekaFS
      0x20030528,  // OrangeFS
      kFuse,
      0xff534d42,  // CIFS
      0xfe534d42,  // SMB2
      0x5346414f,  // OpenAFS
      0x6b414653,  // kAFS
      0x01021997,  // 9P
  };
  struct statfs found{};
  if (fstatfs(directory.fd(), &found) != 0) return cannot("examine", directory.path());
  const auto block = static_cast<uint64_t>(found.f_bsize);
  return FileSystem{.remote = std::ranges::count(remote, static_cast<uint32_t>(found.f_type)) > 0,
                    .free = found.f_bavail * block,
                    .capacity = found.f_blocks * block,
                    .out_of_inodes = found.f_files > 0 && found.f_ffree < 16,
                    .in_memory = found.f_type == TMPFS_MAGIC,
                    .read_only = (static_cast<uint64_t>(found.f_flags) & ST_RDONLY) != 0,
                    .forbids_programs = (static_cast<uint64_t>(found.f_flags) & ST_NOEXEC) != 0};
}

bool is_on_file_system(int descriptor, std::initializer_list<int64_t> kinds) {
  struct statfs found{};
  return fstatfs(descriptor, &found) == 0 && std::ranges::count(kinds, found.f_type) > 0;
}

Strings file_server_mounts() {
  Strings paths;
  // By the table alone, since a server may hang.
  static const Strings kinds =
      split("nfs nfs4 lustre gpfs beegfs ceph panfs wekafs pvfs2 fuse cifs smb3 afs 9p", " ");
  for (const auto& mount : own_mounts().value_or(std::vector<MountEntry>{})) {
    if (has(kinds, mount.type.substr(0, mount.type.find('.')))) add_once(paths, mount.path);
  }
  return paths;
}

uint64_t disk_usage(std::string path) {
  const std::array<char*, 2> tops{path.data(), nullptr};
  const std::unique_ptr<FTS, int (*)(FTS*)> walk(
      fts_open(tops.data(), FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, nullptr), fts_close);
  uint64_t bytes = 0;
  while (const FTSENT* entry = walk ? fts_read(walk.get()) : nullptr) {
    if (entry->fts_info == FTS_D) bytes += entry->fts_statp->st_blocks * 512;
    if (entry->fts_info == FTS_F)
      bytes += entry->fts_statp->st_blocks * 512 / std::max<nlink_t>(entry->fts_statp->st_nlink, 1);
  }
  return bytes;
}

std::optional<std::string> local_lock_option(const std::string& path, const char* mounts) {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent(mounts, "r"), endmntent);
  Strings options;
  // A later mount covers an earlier one.
  while (const mntent* mount = table ? getmntent(table.get()) : nullptr) {
    if (path_below(mount->mnt_dir, path)) options = split(mount->mnt_opts, ",");
  }
  // Those of NFS, then Lustre's, then SMB's.
  for (const char* option :
       {"nolock", "local_lock=all", "local_lock=flock", "localflock", "nobrl"}) {
    if (has(options, option)) return option;
  }
  return std::nullopt;
}

}  // namespace stagehand
