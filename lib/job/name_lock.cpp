#include "job/name_lock.hpp"

#include <thread>

#include "copy/listing.hpp"
#include "sys/clock.hpp"

namespace stagehand {
namespace {

constexpr auto kPatience = 5s;
constexpr int64_t kAbandonedAfter = 3600 * kNanosecondsASecond;

}  // namespace

std::optional<NameLock> NameLock::take(const Dir& directory, const std::string& name,
                                       const std::string& token) {
  const std::string link = text("{}lock-{}", kTemporaryPrefix, digest(name));

  static const std::string process = std::to_string(wall_clock());
  const std::string holder = token + "." + process;
  auto deadline = Clock::now() + kPatience;
  for (std::string last_seen;; std::this_thread::sleep_for(5ms)) {
    const auto made = directory.make_link(link, holder);
    if (made) {
      const int64_t now = wall_clock();
      const auto info = directory.info(link);
      return NameLock(directory, link, info ? info->changed - now : 0);
    }
    if (made.error().code != EEXIST) return NameLock(directory, "", 0);  // no links here
    const auto info = directory.fresh_info(link);
    const std::string seen = directory.read_link(link).value_or("");
    // The workspace's lock lets one process of a run deliver at a time, so any other is dead.
    const bool left_by_us = seen.starts_with(token + ".") && seen != holder;
    if (left_by_us ||
        (info && wall_clock() - info->changed > kAbandonedAfter && Clock::now() > deadline)) {
      if (directory.remove_file(link)) continue;
    }
    if (seen != std::exchange(last_seen, seen)) deadline = Clock::now() + kPatience;
    if (Clock::now() > deadline + 50ms) return std::nullopt;
  }
}

NameLock::~NameLock() {
  if (!link_.empty()) best_effort(directory_.remove_file(link_));
}

int64_t NameLock::server_time(const FileInfo& just_written) const {
  return link_.empty() ? just_written.changed : wall_clock() + skew_;
}

}  // namespace stagehand
