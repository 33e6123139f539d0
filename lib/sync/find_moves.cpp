#include "sync/find_moves.hpp"

#include <algorithm>

#include "copy/marker_order.hpp"
#include "sync/scan.hpp"
#include "sys/clock.hpp"
#include "sys/lease.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// With no time of birth, a freed inode may have gone to a new file.
bool is_file_of(const IndexEntry& entry, const FileInfo& info) {
  return entry.local.identity == Stamp::identity_of(info) && entry.local.has_kind_of(info) &&
         (info.born != 0 || entry.local.has_size_and_time_of(info));
}

Result<> find_targets(const Index& index, const std::string& local, Moves& moves) {
  MarkerOrder unsent;
  const auto is_sent = [&](const std::string& name, const FileInfo& info) {
    return is_bytecode(name) ||
           std::ranges::any_of(index.entries_of(name), [&](const IndexEntry& entry) {
             return entry.local.has_size_and_time_of(info);
           });
  };
  const auto look = [&](const Found& found) {
    const uint64_t identity = Stamp::identity_of(found.info);
    const std::string name(path_below(local, found.source).value_or(""));
    if (const auto source = moves.sources.find(identity);
        source != moves.sources.end() && is_file_of(index.find(source->second), found.info) &&
        index.find(name).local.identity != identity) {
      moves.targets[name] = found.info;
    } else if (found.info.is_regular() && !is_sent(name, found.info) &&
               !is_being_written(found.source)) {
      unsent.missed(found.info);
    }
    moves.closed->open(found.source, found.info);
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  TRY(list_routes({{local, "/"}}, look, 1, Access::force).problems.result());
  std::erase_if(moves.targets, [&](const auto& target) {
    const auto& [name, info] = target;
    const std::string& source = moves.sources.find(Stamp::identity_of(info))->second;
    // A file that has taken the old name would wait for the rename in turn.
    return !info.is_directory() && !moves.replaced.contains(source) &&
           !index.find(source).has(IndexEntry::kPassthrough) &&
           unsent.holds_back(join_path(local, name), info) &&
           moves.late_targets.insert(target).second;
  });
  return {};
}

}  // namespace

ClosedDirectories::~ClosedDirectories() {
  for (const auto& [path, mode] : modes_) {
    if (info_of(path, Links::keep).value_or(FileInfo{}).mode == (S_IFDIR | mode | 0500U))
      chmod(path.c_str(), mode);
  }
}

void ClosedDirectories::open(const std::string& path, const FileInfo& info) {
  if (info.is_directory() && (info.mode & 0500U) != 0500 &&
      chmod(path.c_str(), info.permissions() | 0500U) == 0)
    modes_[path] = info.permissions();
}

Result<Moves> find_moves(Index& index, const std::string& local, bool is_running) {
  IndexEntry top = index.find("");
  Moves moves{.was_final = top.has(IndexEntry::kFinal)};
  std::set<std::string, std::less<>> no_directories;  // a link may have such a name now
  moves.closed->open(local, TRY(info_of(local)));
  Strings missing;
  Problems problems;
  index.for_each("", [&](const IndexEntry& entry) {
    if (entry.name.empty() || !entry.path.empty() || !entry.local.exists()) return;
    const auto info = no_directories.contains(parent_path(entry.name))
                          ? std::nullopt
                          : look_at_local(join_path(local, entry.name));
    if (!info) return problems.add(info.error());
    const FileInfo now = info->value_or(FileInfo{});
    moves.closed->open(join_path(local, entry.name), now);
    if (entry.local.is_directory() && !now.is_directory()) no_directories.insert(entry.name);
    if (!*info || now.is_directory() != entry.local.is_directory()) {
      missing.push_back(entry.name);
    } else if (entry.has(IndexEntry::kDeleted)) {
      index.put(IndexEntry(entry).set(IndexEntry::kDeleted | IndexEntry::kMoved, false));
    }
    if (*info && entry.local.identity == Stamp::identity_of(now)) return;
    if (entry.local.identity != 0) moves.sources.emplace(entry.local.identity, entry.name);
    if (*info) moves.replaced.insert(entry.name);
  });
  TRY(problems.result());
  if (!moves.sources.empty()) TRY(find_targets(index, local, moves));
  if (moves.was_final) return moves;

  std::set<uint64_t> moved;
  for (const auto* targets : {&moves.targets, &moves.late_targets}) {
    for (const auto& [name, info] : *targets) moved.insert(Stamp::identity_of(info));
  }
  for (const auto& name : missing) {
    const IndexEntry entry = index.find(name);
    IndexEntry marked = entry;
    if (!entry.has(IndexEntry::kDeleted)) marked.deleted = wall_clock();
    marked.set(IndexEntry::kDeleted).set(IndexEntry::kMoved, moved.contains(entry.local.identity));
    if (marked != entry) index.put(marked);
  }
  if (!is_running) index.put(top.set(IndexEntry::kFinal));
  TRY(index.load());
  return moves;
}

Result<Moves> find_moves_again(Index& index, const std::string& local, const Moves& first) {
  Moves moves = TRY(find_moves(index, local, true));
  moves.was_final = first.was_final;
  moves.closed = first.closed;
  return moves;
}

}  // namespace stagehand
