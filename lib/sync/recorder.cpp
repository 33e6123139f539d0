#include "sync/recorder.hpp"

#include <algorithm>

#include "sync/scan.hpp"
#include "sys/file_system.hpp"
#include "sys/file_time.hpp"
#include "sys/path.hpp"
#include "sys/units.hpp"

namespace stagehand {

Recorder::Recorder(Index& index, std::string local, std::string remote, uint32_t flags)
    : index_(index),
      local_(std::move(local)),
      remote_(std::move(remote)),
      flags_(flags | IndexEntry::kInput),
      is_in_memory_(Dir::open(local_).and_then(file_system_of).value_or(FileSystem{}).in_memory) {}

CopyOptions Recorder::options() {
  CopyOptions options{.frugal = true, .one_version = true};
  options.rights = [](const Folder&) { return Rights{.is_at_home = true, .is_input = true}; };
  options.on_copied = [this](const Copied& copied) {
    const bool is_summed = copied.was_read && !copied.name.empty();
    add_file(copied.folder.destination_of(copied.entry), copied.written,
             copied.folder.source_of(copied.entry), copied.entry.info,
             is_summed ? std::optional(copied.entry.sum) : std::nullopt);
  };
  options.on_directory = [this](const Folder* folder, const std::string& path, bool /*is_new*/) {
    if (folder != nullptr && folder->info) add_directory(path, *folder->info);
  };
  return options;
}

Problems without_vanished(const Problems& problems) {
  return std::cmp_equal(problems.count, std::ranges::count(problems.first, ENOENT, &Error::code))
             ? Problems{}
             : problems;
}

void Recorder::add_file(const std::string& path, const FileInfo& written, const std::string& source,
                        const FileInfo& there, std::optional<uint64_t> sum) {
  IndexEntry entry{.name = std::string(path_below(local_, path).value_or("")),
                   .local = Stamp::of(written),
                   .remote = Stamp::of(there),
                   .flags = flags_};
  // What has no source must not take the key of a file that has one.
  entry.path = source.empty() ? kNoSource : path_in_index(remote_, entry.name, normal_path(source));
  if (there.has_other_names) entry.remote.changed = 0;
  if (!sum && is_in_memory_ && written.is_regular()) {
    sum = open_file(path, O_RDONLY)
              .and_then(
                  [&](const Fd& file) { return checksum_of(file.get(), path, 0, written.size); })
              .value_or(0);
  }
  // If the user takes the ACL off the remote file, its ctime may not tell, and it must not come
  // back.
  if (const auto file = written.is_regular() && has_acl(path) ? open_file(path, O_RDONLY) : Fd();
      file && *file)
    entry.rights = rights_of(*file, written);
  entry.sum = sum.value_or(0);
  entry.set(IndexEntry::kSummed, sum && written.is_regular());
  entry.set(IndexEntry::kRacy, is_in_memory_ && written.is_regular());
  const std::lock_guard lock(mutex_);
  recent_.push_back(std::move(entry));
  put_settled();
}

void Recorder::add_directory(const std::string& path, const FileInfo& there) {
  const auto name = path_below(local_, path);
  const auto info = info_of(path);
  if (name && info)
    index_.put({.name = std::string(*name),
                .local = Stamp::of(*info),
                .remote = Stamp::of(there),
                .flags = flags_});
}

Result<> Recorder::add_link(const std::string& name) {
  const std::string path = join_path(local_, name);
  add_file(path, TRY(info_of(path, Links::keep)));
  for (auto above = parent_path(name); !above.empty(); above = parent_path(above))
    add_directory(join_path(local_, above));
  return {};
}

void Recorder::put_settled() {
  for (; !recent_.empty() && std::abs(wall_clock() - recent_.front().local.changed) >
                                 tick_of(recent_.front().local.changed);
       recent_.pop_front())
    index_.put(recent_.front());
}

Result<> Recorder::flush() {
  put_settled();
  for (auto& entry : std::exchange(recent_, {})) {
    // The sum shows what a running job writes during the wait, but not a new group or ACL.
    if (entry.has(IndexEntry::kSummed) && entry.local.size <= kMebibyte)
      entry.set(IndexEntry::kRacy);
    if (S_ISREG(entry.local.mode)) outlast_tick(entry.local.changed, tick_of(entry.local.changed));
    index_.put(entry);
  }
  return index_.flush();
}

}  // namespace stagehand
