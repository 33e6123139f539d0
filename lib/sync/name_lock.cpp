#include "sync/name_lock.hpp"

#include <array>
#include <thread>

#include "copy/listing.hpp"
#include "sys/file_time.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

// Counted in looks and not in time, so that a server that stalls everyone ages no lock.
constexpr auto kBetweenLooks = 10ms;
constexpr int kLooksAtOwnRun = 150;
constexpr int kLooksAtOneHolder = 1000;
constexpr int kLooksAtOneAppender = 3000;
constexpr int kMostLooks = 12'000;
constexpr auto kSurelyHeld = kBetweenLooks * kLooksAtOneHolder / 2;
constexpr char kAppends = '+';

std::string link_for(std::string_view name) {
  return text("{}lock-{}", kTemporaryPrefix, digest(name));
}

std::string note_for(std::string_view name, std::string_view token) {
  return text("{}size-{}-{}", kTemporaryPrefix, token, digest(name));
}

std::mutex& mutex_for(const std::string& path) {
  static std::array<std::mutex, 251> mutexes;
  return mutexes[std::hash<std::string>()(path) % mutexes.size()];
}

}  // namespace

NameLock::NameLock(const Dir& directory, const std::string& name, const std::string& token,
                   Purpose purpose)
    : among_threads_(mutex_for(directory.path_of(name))),
      directory_(directory),
      name_(name),
      token_(token),
      link_(link_for(name)),
      holder_(text("{}.{}", token, random_token())) {
  if (purpose == Purpose::append) holder_ += kAppends;
  std::string last_seen;
  for (int looks = 0, at_one = 0; looks < kMostLooks; ++looks) {
    const auto asked = Clock::now();
    const auto made = directory.make_link(link_, holder_);
    if (made || made.error().code != EEXIST) {
      has_links_ = made.has_value();
      taken_ = asked;
      taken_by_wall_ = wall_clock();
      return;
    }
    best_effort(directory.fresh_info(link_));
    const std::string seen = directory.read_link(link_).value_or("");
    at_one = seen == std::exchange(last_seen, seen) ? at_one + 1 : 0;
    // Only one process of a run appends at a time, so an earlier one is dead.
    const bool is_own = seen.starts_with(token + ".");
    const int patience = seen.ends_with(kAppends) ? (is_own ? 0 : kLooksAtOneAppender)
                                                  : (is_own ? kLooksAtOwnRun : kLooksAtOneHolder);
    if (at_one >= patience && !take_over(seen)) return;
    std::this_thread::sleep_for(kBetweenLooks);
  }
}

NameLock::~NameLock() {
  if (has_links_ && is_held()) best_effort(directory_.remove_file(link_));
}

Result<> NameLock::take_over(const std::string& holder) const {
  if (holder.ends_with(kAppends)) {
    const uint64_t size = directory_.fresh_info(name_).value_or(FileInfo{}).size;
    best_effort(directory_.make_link(note_for(name_, holder.substr(0, holder.find('.'))),
                                     std::to_string(size)));
  }
  // Another who waited may have been quicker.
  if (directory_.read_link(link_) != holder) return {};
  auto removed = directory_.remove_file(link_);
  return removed || removed.error().code == ENOENT ? Result<>{} : removed;
}

void NameLock::clear_own(const std::string& path, const std::string& token) {
  const auto directory = Dir::open(std::string(parent_path(path)));
  const std::string link = link_for(base_name(path));
  const std::lock_guard lock(mutex_for(path));
  if (directory && directory->read_link(link).value_or("").starts_with(token + ".")) {
    best_effort(directory->remove_file(link));
  }
}

bool NameLock::is_held() const {
  if (!taken_) return false;
  return !has_links_ || Clock::now() - *taken_ < kSurelyHeld ||
         (directory_.fresh_info(link_) && directory_.read_link(link_) == holder_);
}

int64_t NameLock::skew(const FileInfo& just_written) const {
  const auto info = taken_ && has_links_ ? directory_.info(link_) : fail("no link");
  const int64_t seen = info ? info->changed - taken_by_wall_ : just_written.changed - wall_clock();
  // A clock that agrees with this node's seems to be up to a tick behind.
  return seen < 0 && -seen < tick_of(just_written.changed) ? 0 : seen;
}

std::optional<uint64_t> NameLock::size_at_takeover() const {
  return to_integer(directory_.read_link(note_for(name_, token_)).value_or(""));
}

void NameLock::forget_takeover() const {
  best_effort(directory_.remove_file(note_for(name_, token_)));
}

}  // namespace stagehand
