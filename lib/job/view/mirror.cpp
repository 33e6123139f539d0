#include "job/view/mirror.hpp"

#include <algorithm>

#include "stage/migration.hpp"
#include "stage/origin.hpp"
#include "stage/records.hpp"
#include "stage/results/delivery.hpp"
#include "sync/pull.hpp"
#include "sync/update.hpp"
#include "sys/lease.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/pause.hpp"

namespace stagehand {
namespace {

// RemotePoll checks ten names at a look, and each may take two round trips: under ten a second.
constexpr auto kBetweenLooks = 2050ms;
constexpr int64_t kMoment = 3 * kNanosecondsASecond;  // a file that lives less long is never sent
constexpr int kLooksAtRemadeFile = 4;                 // unless its name is there at each look
constexpr int kLooksAtOpenFile = 2;  // a file that is being rewritten may be about to be closed
constexpr uint64_t kLarge = 16U << 20U;

}  // namespace

Mirror::Mirror(const Job& job)
    : workspace_(job.workspace.clone()),
      job_{workspace_, job.config, &stopped_, job.patience, true},
      origin_(Dir::open(workspace_.context.origin).value_or(Dir())),
      index_(index_path(workspace_)) {
  const uint64_t identity = Stamp::identity_of(info_of(origin_.fd(), "").value_or(FileInfo{}));
  if (index_.load() && index_.find("").remote.identity == identity)
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Mirror::~Mirror() {
  stopped_ = true;
  if (!thread_.joinable()) return;
  thread_ = {};
  best_effort(take_turn());
}

// What takes long is done less often, to spare the job and the file server.
void Mirror::run(const std::stop_token& stop) {
  auto next_look = Clock::now() + kBetweenLooks;
  auto next_walk = next_look;
  auto next_fetch = next_look;
  Clock::duration after_failure{};
  uint64_t failed_fingerprint = 0;
  auto next_repeat = next_look;
  while (pause_for(stop, std::chrono::ceil<Milliseconds>(next_look - Clock::now()))) {
    const auto start = Clock::now();
    next_look = start + kBetweenLooks;
    if (start >= next_walk) {
      const uint64_t now = fingerprint();
      next_walk = start + std::min<Clock::duration>(50 * (Clock::now() - start), 1min);
      const bool has_news = now != sent_fingerprint_ || !waited_.empty() || has_late_renames_ ||
                            !std::ranges::all_of(open_, [](const std::string& path) {
                              return is_being_written(path);
                            });
      // What fails is tried again, and said by the next save or at the end.
      const bool repeats = now == failed_fingerprint && start < next_repeat;
      if (has_news && !repeats && send_changes()) {
        sent_fingerprint_ = now;
        after_failure = {};
      } else if (has_news && !repeats) {
        after_failure = std::clamp<Clock::duration>(2 * after_failure, 2 * kBetweenLooks, 15min);
        failed_fingerprint = now;
        next_repeat = Clock::now() + after_failure;
        next_walk = Clock::now() +
                    std::max<Clock::duration>(2 * kBetweenLooks, 10 * (Clock::now() - start));
      }
    }
    if (const auto polled = Clock::now(); polled >= next_fetch) {
      const auto fetched = fetch_changes();
      if (!fetched && fetched.error().code == EFBIG) tell({"warning: " + fetched.error().message});
      next_fetch = polled + 2 * (Clock::now() - polled);
    }
  }
}

// Fails unless the job is running, and its origin is there.
Result<Fd> Mirror::take_turn() {
  Fd lock = TRY(workspace_.lock());
  if (TRY(read_run_state(workspace_.run())).phase != Phase::running)
    return fail("the job has ended");
  TRY(workspace_.load());
  TRY(load_index(workspace_, index_));
  TRY(follow_origin(workspace_, index_, origin_));
  return lock;
}

uint64_t Mirror::fingerprint() const {
  uint64_t sum = 0;
  const auto add = [&](const Found& found) {
    const FileInfo& info = found.info;
    sum += std::hash<std::string>()(
        text("{} {} {} {}", info.inode, info.size, info.changed, found.source));
    return info.is_directory() && !stopped_ ? Choice::look_inside : Choice::leave;
  };
  list_routes({{workspace_.scratch(), "/"}}, add, 1);
  return sum;
}

bool Mirror::is_due(const IndexEntry& base, const FileInfo& info, bool is_open) {
  if (may_update(base, info) && base.local.has_size_and_time_of(info) &&
      !base.has(IndexEntry::kOpen))
    return true;
  const std::lock_guard lock(mutex_);
  const int looks = waited_.contains(base.name) ? waited_[base.name] : 0;
  const bool is_update =
      may_update(base, info) && (base.has(IndexEntry::kOpen) || info.size > base.local.size);
  const bool only_grows =
      is_update && is_open && base.has(IndexEntry::kOpen) && info.size > base.local.size;
  const bool is_large = info.size - (only_grows ? base.local.size : 0) >= kLarge;
  const bool has_lasted =
      !base.local.exists()
          ? wall_clock() - (info.born != 0 ? info.born : info.changed) >= kMoment ||
                looks >= kLooksAtRemadeFile
          : is_update || !is_open || looks >= kLooksAtOpenFile;
  if (has_lasted && (!is_large || Clock::now() >= next_large_)) return true;
  waiting_[base.name] = looks + 1;
  return false;
}

Result<> Mirror::send_changes() {
  const Fd lock = TRY(take_turn());
  DeliveryRule rule = saving_rule(workspace_.context, Trigger::mirror);
  rule.specs.clear();
  rule.is_due = std::bind_front(&Mirror::is_due, this);
  const auto start = Clock::now();
  const Delivery delivery = deliver(job_, rule);
  const auto took = Clock::now() - start;
  if (delivery.returned.bytes >= kLarge) next_large_ = std::max(next_large_, start + 10 * took);
  waited_ = std::exchange(waiting_, {});
  tell(delivery.notes);
  has_late_renames_ = delivery.has_late_renames && delivery.returned.files > 0;
  TRY(index_.load());
  open_.clear();
  index_.for_each("", [&](const IndexEntry& entry) {
    if (entry.has(IndexEntry::kOpen) && entry.path.empty() && !entry.has(IndexEntry::kDeleted))
      open_.push_back(join_path(workspace_.scratch(), entry.name));
  });
  return delivery.problems.result();
}

Result<> Mirror::fetch_changes() {
  TRY(index_.load());
  const auto pair = [&] {
    return pair_of(job_, index_, workspace_.scratch(), workspace_.context.origin, kPullRule, true);
  };
  const RemotePoll::News news = poll_.look(pair(), origin_);
  if (news.names.empty() && !news.top_has_changed) return {};
  const Fd lock = TRY(take_turn());
  Pair now = pair();
  return news.names.empty() ? Result<>{} : pull(now, news.names, pull_limit(job_));
}

void Mirror::tell(const Strings& notes) {
  for (const auto& note : notes) {
    if (!has(said_, note)) say(note);
    add_once(said_, note);
  }
}

}  // namespace stagehand
