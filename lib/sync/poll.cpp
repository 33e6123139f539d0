#include "sync/poll.hpp"

#include <algorithm>

#include "sync/pull.hpp"
#include "sync/scan.hpp"
#include "sys/lease.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kRequests = 9;  // and one for the top

// A second change may come within the same tick of the server's clock.
constexpr int64_t kRecent = 2 * kNanosecondsASecond;

bool is_followed(const IndexEntry& entry) {
  return entry.path.empty() && !entry.name.empty() && entry.local.exists() &&
         !entry.has(IndexEntry::kPassthrough | IndexEntry::kBeside | IndexEntry::kDeleted |
                    IndexEntry::kOpen);
}

}  // namespace

RemotePoll::News RemotePoll::look(const Pair& pair, const Dir& top) {
  News news;
  ++looks_;
  std::array<Strings, 2> names;  // files, and directories
  pair.index.for_each("", [&](const IndexEntry& entry) {
    if (is_followed(entry)) names.at(entry.remote.is_directory() ? 1 : 0).push_back(entry.name);
  });
  std::erase_if(unknown_,
                [&](const std::string& name) { return pair.index.find(name).local.exists(); });
  names[0].insert(names[0].end(), unknown_.begin(), unknown_.end());
  const bool is_small = names[0].size() + names[1].size() <= kFewNames;
  if (is_small) std::ranges::move(std::exchange(names[1], {}), std::back_inserter(names[0]));
  if (is_small || !unknown_.empty()) std::ranges::sort(names[0]);

  check(pair, top, pair.index.find(""), news);
  credit_ = is_small ? kRequests : std::min(credit_, 0) + kRequests;
  std::array<size_t, 2> left{names[0].size(), names[1].size()};
  std::string parent;
  for (size_t turn = 0; credit_ > 0 && left[0] + left[1] > 0; turn = 1 - turn) {
    if (left.at(turn) == 0) continue;
    --left.at(turn);
    const Strings& some = names.at(turn);
    std::string& cursor = cursors_.at(turn);
    const auto next = std::ranges::upper_bound(some, cursor);
    cursor = next == some.end() ? some.front() : *next;
    // The directories on the way may have to be looked up too.
    const int before = credit_;
    if (parent != parent_path(cursor)) credit_ -= static_cast<int>(std::ranges::count(cursor, '/'));
    parent = parent_path(cursor);
    check(pair, top, pair.index.find(cursor), news);
    credit_ = (is_small ? before : credit_) - 1;
  }
  std::ranges::sort(news.names);
  const Strings found = std::exchange(news.names, {});
  for (const auto& name : found) {
    bool is_covered = has(news.names, name);
    for (auto above = parent_path(name); !is_covered && !above.empty(); above = parent_path(above))
      is_covered = std::ranges::binary_search(found, above);
    if (!is_covered) news.names.push_back(name);
  }
  return news;
}

bool RemotePoll::is_worth_a_pull(const Pair& pair, const std::string& name, const Stamp& there) {
  const auto alone = open_alone(pair.local_path(name), O_RDONLY);
  if (!alone && (alone.error().code == EAGAIN || alone.error().code == ETXTBSY)) return false;
  Attempt& last = attempts_[name];
  if (last.stamp == there && looks_ < last.next) return false;
  const uint64_t wait = last.stamp == there ? 2 * last.wait + 1 : 1;
  last = {there, wait, looks_ + wait};
  return true;
}

void RemotePoll::check(const Pair& pair, const Dir& top, const IndexEntry& entry, News& news) {
  const bool is_top = entry.name.empty();
  const auto info = is_top ? fresh_info_of(top.fd(), top.path()) : top.fresh_info(entry.name);
  const auto there = !info && info.error().code == ENOTDIR ? std::nullopt : if_present(info);
  const Change remote = remote_change(entry, "", there, Depth::stamps);
  if (remote == Change::absent) unknown_.erase(entry.name);
  if (is_top || remote == Change::same || remote == Change::absent) {
    attempts_.erase(entry.name);
  } else if (remote != Change::unknown &&
             is_worth_a_pull(pair, entry.name, Stamp::of(info.value_or(FileInfo{})))) {
    news.names.push_back(entry.name);
  }
  if (is_top && !info)
    news.top_has_changed = info.error().code == ESTALE || info.error().code == ENOENT;
  if (!info || !info->is_directory() || !entry.local.is_directory()) return;

  const bool was_settled = entry.remote.changed < pair.owner.started - kRecent;
  int64_t& listed =
      listed_.try_emplace(entry.name, was_settled ? entry.remote.changed : 0).first->second;
  if (listed == info->changed) return;
  listed = std::abs(wall_clock() - info->changed) < kRecent ? 0 : info->changed;
  news.top_has_changed = news.top_has_changed || is_top;
  list(pair, top, entry.name, news);
}

void RemotePoll::list(const Pair& pair, const Dir& top, const std::string& name, News& news) {
  credit_ -= 2;
  const auto listed = top.child(name.empty() ? "." : name).and_then(&Dir::names);
  if (!listed) return;
  std::set<std::string> there;
  for (const auto& own : *listed) {
    const std::string inner = *there.insert(join_path(name, own)).first;
    if (!pair.index.find(inner).local.exists() && !is_never_pulled(pair, inner) &&
        unknown_.insert(inner).second)
      news.names.push_back(inner);
  }
  pair.index.for_each(name, [&](const IndexEntry& entry) {
    if (is_followed(entry) && parent_path(entry.name) == name && !there.contains(entry.name))
      news.names.push_back(entry.name);
  });
}

}  // namespace stagehand
