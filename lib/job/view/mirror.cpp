#include "job/view/mirror.hpp"

#include <algorithm>

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/in/directory_copy.hpp"
#include "stage/manifest.hpp"
#include "stage/results/delivery.hpp"
#include "stage/results/departures.hpp"
#include "sys/pause.hpp"

namespace stagehand {

namespace {

constexpr auto kBetweenLooks = 2s;
constexpr auto kFirstSending = 4s;
constexpr auto kBetweenSendings = 30s;
// Those that steer a job are small and few. The rest are other jobs' results.
constexpr uint64_t kLargestNews = 16U << 20U;
constexpr size_t kMostFollowed = 16;

}  // namespace

Mirror::Mirror(const Job& job)
    : job_{job.workspace, job.config, &stopped_, job.patience, true},
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

// What takes long is done less often, to spare the job and the file server.
void Mirror::run(const std::stop_token& stop) {
  Clock::duration between = kFirstSending;
  auto next_sending = Clock::now() + between;
  for (auto next_look = Clock::now(); pause_for(stop, kBetweenLooks);) {
    if (const auto start = Clock::now(); start >= next_look) {
      best_effort(fetch_news());
      next_look = start + std::min<Clock::duration>(50 * (Clock::now() - start), kBetweenSendings);
    }
    if (const auto start = Clock::now(); start >= next_sending) {
      send_growth();
      between = std::min<Clock::duration>(2 * between, kBetweenSendings - kBetweenLooks);
      next_sending = start + std::max(between, 10 * (Clock::now() - start));
    }
  }
}

// A file grows if it is longer than at the last look. One that is new must still be open.
void Mirror::send_growth() {
  const Workspace& workspace = job_.workspace;
  Manifest manifest(workspace.directory());
  const auto checkpoints = Checkpoints::of(workspace);
  if (!checkpoints || !manifest.load()) return;
  const std::string copy = workspace.scratch();
  const auto before = std::exchange(sizes_, {});
  DeliveryRule rule{
      .job_is_running = true, .trigger = Trigger::periodic, .last_signal = [] { return 0; }};
  const auto look = [&](const Found& found) {
    if (found.info.is_directory()) return stopped_ ? Choice::leave : Choice::look_inside;
    const std::string name(path_below(copy, found.source).value_or(""));
    if (!found.info.is_regular() || manifest.knows(fact::staged(name, found.info)) ||
        checkpoints->cover(name))
      return Choice::leave;
    sizes_[name] = found.info.size;
    const auto last = before.find(name);
    if (last == before.end() ? is_being_written(found.source) : found.info.size > last->second)
      rule.specs.push_back({escape_pattern(name)});
    return Choice::leave;
  };
  list_routes({{copy, "/"}}, look, 1);
  if (rule.specs.empty()) return;
  const auto lock = workspace.lock();
  // What fails is said by the next save, or at the end.
  if (lock && read_run_state(workspace.run()).value_or(RunState{}).phase == Phase::running)
    deliver(job_, rule);
}

Result<> Mirror::fetch_news() {
  const Workspace& workspace = job_.workspace;
  const Dir origin = TRY(Dir::open(job_.context().origin));
  const Dir copy = TRY(Dir::open(workspace.scratch()));
  Strings names;
  for (auto& [name, last] : news_) {
    const FileInfo now = origin.fresh_info(name).value_or(FileInfo{});
    if (!now.same_version(std::exchange(last, now))) names.push_back(name);
  }
  const FileInfo top = TRY(fresh_info_of(origin.fd(), origin.path()));
  // A second change may come within the same tick of the server's clock.
  const bool has_changed = std::exchange(origin_changed_, top.changed) != top.changed ||
                           std::abs(wall_clock() - top.changed) <
                               2 * Seconds(kBetweenLooks).count() * kNanosecondsASecond;
  for (const auto& name : has_changed ? TRY(origin.names()) : Strings{}) {
    if (name.starts_with(".stagehand-") || (name.starts_with("slurm-") && name.ends_with(".out")) ||
        news_.contains(name) || copy.contains(name))
      continue;
    const auto info = origin.info(name);
    if (!info || info->is_directory() || info->size > kLargestNews) continue;
    names.push_back(name);
    news_[name] = *info;
  }
  // One that is still being written is followed to its end.
  std::erase_if(news_, [&, count = news_.size()](const auto& one) {
    return count > kMostFollowed && !has(names, one.first);
  });
  if (names.empty()) return {};
  const Fd lock = TRY(workspace.lock());
  if (TRY(read_run_state(workspace.run())).phase != Phase::running) return {};
  TRY(settle_shown(job_));
  return refresh_mirror(job_, names);
}

}  // namespace stagehand
