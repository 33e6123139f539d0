#include "sync/scan.hpp"

#include "copy/checksum.hpp"

namespace stagehand {
namespace {

Result<std::optional<FileInfo>> if_there(const Result<FileInfo>& info) {
  if (!info && info.error().code == ENOTDIR) return std::nullopt;
  return if_present(info);
}

Result<uint64_t> sum_of_start(const std::string& path, uint64_t size) {
  const Fd file = TRY(open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  return checksum_of(file.get(), path, 0, size);
}

// Whether all that the remote file has gained is the piece that was about to be appended.
Result<bool> ends_with_next_piece(const IndexEntry& entry, const std::string& path, uint64_t size) {
  if (!entry.has(IndexEntry::kAppending) || size != entry.local.size + entry.next_size)
    return false;
  const Fd file = TRY(open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  std::string piece(entry.next_size, '\0');
  piece.resize(TRY(read_at(file.get(), piece, entry.local.size, path)));
  return checksum_of(piece, 0) == entry.next_sum;
}

Change remote_contents(const IndexEntry& entry, const std::string& path, const FileInfo& there) {
  const bool is_shared = entry.has(IndexEntry::kShared);
  const uint64_t common = is_shared ? entry.common_size : entry.local.size;
  if (there.size < entry.local.size) return Change::changed;
  const auto sum = sum_of_start(path, common);
  if (!sum) return sum.error().code == EACCES ? Change::changed : Change::unknown;
  if (*sum != (is_shared ? entry.common_sum : entry.sum)) return Change::changed;
  // An update that was cut short has changed the remote file's time, and perhaps its end.
  if (!is_shared && entry.is_being_updated()) {
    const auto is_own = there.size == common ? true : ends_with_next_piece(entry, path, there.size);
    if (!is_own) return Change::unknown;
    if (*is_own) return entry.remote.mode == there.mode ? Change::same : Change::mode;
  }
  if (there.size > common) return Change::grew;
  return there.modified == entry.remote.modified ? Change::mode : Change::touched;
}

}  // namespace

Result<std::optional<FileInfo>> look_at_local(const std::string& path) {
  const auto info = TRY(if_there(info_of(path, Links::keep)));
  return info && S_ISCHR(info->mode) ? std::nullopt : info;
}

Result<std::optional<FileInfo>> look_at_remote(const std::string& path) {
  return if_there(fresh_info_of(path, Links::keep));
}

bool has_local_stamp(const IndexEntry& entry, const FileInfo& info) {
  if (!info.is_directory()) return entry.local == Stamp::of(info);
  // Listing a directory may have given its owner the right to read it.
  const mode_t mode = info.mode & 01777U;
  return entry.local.is_directory() &&
         (mode == (entry.local.mode & 01777U) || mode == ((entry.local.mode & 01777U) | 0500U));
}

std::optional<IndexEntry> input_entry(const Index& index, std::string_view name,
                                      const FileInfo& info) {
  for (auto& entry : index.entries_of(name)) {
    if (entry.has(IndexEntry::kInput) &&
        (info.is_directory() ? entry.local.is_directory() : has_local_stamp(entry, info)))
      return std::move(entry);
  }
  return std::nullopt;
}

bool changed_in_secret(const IndexEntry& entry, const std::string& path, const FileInfo& info) {
  if (!entry.has(IndexEntry::kRacy) || !info.is_regular()) return false;
  const auto sum = sum_of_start(path, info.size);
  if (!sum || (entry.has(IndexEntry::kSummed) && *sum == entry.sum)) return false;
  utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  return true;
}

uint64_t rights_of(const Fd& file, const FileInfo& info) {
  return checksum_of(text("{} {}", info.group, acl_of(file.get())), 0);
}

bool has_new_rights(const IndexEntry& entry, uint64_t rights, Change remote) {
  return entry.rights != 0 ? entry.rights != rights : remote != Change::mode;
}

Change remote_change(const IndexEntry& entry, const std::string& path,
                     const Result<std::optional<FileInfo>>& there, Depth depth) {
  if (!there) return Change::unknown;
  const Stamp& before = entry.remote;
  if (!*there) return before.exists() ? Change::gone : Change::absent;
  const FileInfo& now = **there;
  const bool was_cut_short = entry.has(IndexEntry::kPatching)
                                 ? before.identity == Stamp::identity_of(now)
                                 : entry.next_modified != 0 && !now.is_directory() &&
                                       now.size == entry.next_size &&
                                       now.modified == entry.next_modified;
  if (was_cut_short) return Change::same;
  if (!before.exists()) return Change::created;
  if (!before.has_kind_of(now)) return Change::changed;
  const Change if_unwritten = before.mode == now.mode ? Change::same : Change::mode;
  if (now.is_directory()) return if_unwritten;

  // A write may keep the size and the time, but not the ctime. A new link changes that too.
  const bool looks_same = before.has_size_and_time_of(now);
  const bool is_same =
      looks_same && (before.changed == now.changed || before.changed == 0 || now.has_other_names);
  if (is_same) return entry.has(IndexEntry::kShared) ? Change::grew : if_unwritten;
  if (depth == Depth::stamps) return Change::changed;
  if (now.is_regular() && entry.has(IndexEntry::kSummed)) return remote_contents(entry, path, now);
  return looks_same ? if_unwritten : Change::changed;
}

}  // namespace stagehand
