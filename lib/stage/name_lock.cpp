#include "stage/name_lock.hpp"

#include <thread>

#include "copy/listing.hpp"
#include "sys/clock.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

// Counted in looks and not in time, so that a server that stalls everyone ages no lock.
constexpr auto kBetweenLooks = 10ms;
constexpr int kLooksAtOneHolder = 150;
constexpr int kMostLooks = 6000;

std::string link_for(std::string_view name) {
  return text("{}lock-{}", kTemporaryPrefix, digest(name));
}

}  // namespace

NameLock::NameLock(const Dir& directory, const std::string& name, const std::string& token)
    : directory_(directory), link_(link_for(name)), holder_(text("{}.{}", token, random_token())) {
  std::string last_seen;
  for (int looks = 0, at_one = 0; looks < kMostLooks; ++looks) {
    const auto made = directory.make_link(link_, holder_);
    if (made || made.error().code != EEXIST) {
      const int64_t now = wall_clock();
      const auto info = directory.info(link_);
      has_links_ = made && info;
      skew_ = info ? info->changed - now : 0;
      return;
    }
    best_effort(directory.fresh_info(link_));
    const std::string seen = directory.read_link(link_).value_or("");
    at_one = seen == std::exchange(last_seen, seen) ? at_one + 1 : 0;
    if (at_one >= kLooksAtOneHolder && !directory.remove_file(link_)) return;
    std::this_thread::sleep_for(kBetweenLooks);
  }
}

NameLock::~NameLock() {
  if (has_links_ && is_held()) best_effort(directory_.remove_file(link_));
}

void NameLock::clear_own(const std::string& path, const std::string& token) {
  const auto directory = Dir::open(std::string(parent_path(path)));
  const std::string link = link_for(base_name(path));
  if (directory && directory->read_link(link).value_or("").starts_with(token + ".")) {
    best_effort(directory->remove_file(link));
  }
}

bool NameLock::is_held() const {
  return !has_links_ ||
         (directory_.fresh_info(link_) && directory_.read_link(link_).value_or("") == holder_);
}

int64_t NameLock::server_time(const FileInfo& just_written) const {
  return has_links_ ? wall_clock() + skew_ : just_written.changed;
}

}  // namespace stagehand
