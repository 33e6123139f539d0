#include "sync/directories.hpp"

#include <algorithm>

#include "copy/attributes.hpp"
#include "sync/scan.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// A directory that the job has made anew must not open the files that the old one still has.
bool has_more_than(const std::string& remote, const std::string& local) {
  return std::ranges::any_of(names_in(remote).value_or(Strings{}), [&](const std::string& name) {
    return !info_of(join_path(local, name), Links::keep);
  });
}

}  // namespace

// The entry then differs from the local directory, so a later pass finishes what a crash leaves.
void RemoteDirectories::set_for_now(IndexEntry entry, mode_t mode, uint16_t last) {
  const std::string path = pair_.remote_path(entry);
  if (entry.remote.mode != (S_IFDIR | mode)) chmod(path.c_str(), mode);
  entry.local.mode = S_IFDIR | S_IRWXU | mode;
  entry.remote.mode = S_IFDIR | mode;
  pair_.index.put(entry);
  best_effort(pair_.index.flush());
  unfinished_[path] = {std::move(entry), last};
}

bool RemoteDirectories::begin_chmod(const IndexEntry& entry, const FileInfo& info) {
  const std::string path = pair_.remote_path(entry);
  const auto there = info_of(path);
  if (!there || !there->is_directory()) return false;
  if (const auto begun = unfinished_.find(path); begun != unfinished_.end()) {
    if (info.mode != (begun->second.second | 0500U)) begun->second.second = info.mode;
    return true;
  }
  if (has_local_stamp(entry, info)) return true;
  IndexEntry now = entry;
  now.remote.mode = there->mode;
  set_for_now(now,
              (there->permissions() & (info.permissions() | S_IRWXU | S_ISGID | S_ISVTX)) |
                  (info.mode & S_IRWXU),
              info.mode);
  return true;
}

void RemoteDirectories::open(std::string_view name, std::string_view destination) {
  IndexEntry entry = pair_.entry_for(name, std::string(destination));
  while (!entry.local.is_directory() && !name.empty()) {
    name = parent_path(name);
    destination = parent_path(destination);
    entry = pair_.entry_for(name, std::string(destination));
  }
  const std::string path = pair_.remote_path(entry);
  uint16_t last = entry.local.mode;
  if (const auto begun = unfinished_.find(path); begun != unfinished_.end())
    std::tie(entry, last) = begun->second;
  // A job in scratch can write in the stand-in for a directory that it could not write in.
  const bool is_jobs = pair_.rule.deletes || !entry.has(IndexEntry::kInput);
  if (!is_jobs || !entry.remote.is_directory() || (entry.remote.mode & S_IRWXU) == S_IRWXU) return;
  const auto there = info_of(path);
  if (there && (there->mode & 0777U) == (entry.remote.mode & 0777U))
    set_for_now(entry, there->permissions() | S_IRWXU, last);
}

void RemoteDirectories::finish() {
  const auto set_mode = [&](const std::string& path, IndexEntry& entry, uint16_t last) -> Result<> {
    const std::string source = pair_.local_path(entry.name);
    auto info = TRY(look_at_local(source));
    // The directory may have been renamed or removed since.
    const auto directory = TRY(if_present(open_file(path, O_RDONLY | O_DIRECTORY)));
    if (!info || !info->is_directory() || !directory) return {};
    if (info->mode == (last | 0500U)) info->mode = last;
    const bool is_other = entry.local.identity != Stamp::identity_of(*info) &&
                          !pair_.rule.deletes && has_more_than(path, source);
    if (!is_other) keep_directory_rights(directory->get(), path, source, *info);
    entry.remote.mode = TRY(keep_attributes(directory->get(), path, *info,
                                            is_other ? ~entry.remote.mode & 077U : 0))
                            .mode;
    entry.local = Stamp::of(*info);
    pair_.index.put(entry.set(IndexEntry::kDeleted, false));
    return {};
  };
  if (!unfinished_.empty()) best_effort(pair_.index.load());
  for (const auto& [path, begun] : std::exchange(unfinished_, {})) {
    IndexEntry entry = pair_.index.find(begun.first.name, begun.first.path);
    if (!entry.local.is_directory()) continue;
    if (const auto done = set_mode(path, entry, begun.second); !done)
      pair_.count_problem(done.error());
  }
}

}  // namespace stagehand
