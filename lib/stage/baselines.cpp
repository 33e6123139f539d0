#include "stage/baselines.hpp"

#include <unistd.h>

#include <algorithm>

#include "store/run.hpp"

namespace stagehand {
namespace {

constexpr size_t kBaselinesInBatch = 256;
static_assert(sizeof(Baseline) == 56);

}  // namespace

uint64_t key_of(std::string_view path) { return std::stoull(digest(path), nullptr, 16); }

Result<> Baselines::load() {
  const auto file = TRY(if_present(work_.open_file(kBaselinesName, O_RDONLY)));
  const std::string path = work_.path_of(kBaselinesName);
  stored_.resize(file ? TRY(info_of(file->get(), path)).size / sizeof(Baseline) : 0);
  if (file)
    TRY(read_at(file->get(),
                {reinterpret_cast<char*>(stored_.data()), stored_.size() * sizeof(Baseline)}, 0,
                path));
  std::ranges::stable_sort(stored_, {}, &Baseline::name);
  return {};
}

std::optional<Baseline> Baselines::latest(std::string_view name) const {
  const auto all = std::ranges::equal_range(stored_, key_of(name), {}, &Baseline::name);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

std::optional<Baseline> Baselines::latest_whole(std::string_view name) const {
  std::optional<Baseline> last;
  for (const auto& baseline :
       std::ranges::equal_range(stored_, key_of(name), {}, &Baseline::name)) {
    if (baseline.is_whole()) last = baseline;
  }
  return last;
}

void Baselines::add(const Baseline& baseline) {
  std::unique_lock lock(mutex_);
  pending_.push_back(baseline);
  const bool is_due = pending_.size() >= kBaselinesInBatch;
  lock.unlock();
  if (is_due) best_effort(flush());
}

Result<> Baselines::flush(bool durably) {
  const std::lock_guard lock(mutex_);
  auto written =
      dropped_ ? cannot("write", work_.path_of(kBaselinesName), ENOSPC) : write_pending(durably);
  pending_.clear();
  if (!written && !std::exchange(dropped_, true)) best_effort(work_.remove_file(kBaselinesName));
  return written;
}

Result<> Baselines::write_pending(bool durably) {
  if (pending_.empty()) return {};
  const Fd file = TRY(work_.open_file(kBaselinesName, O_WRONLY | O_CREAT, 0600));
  const std::string path = work_.path_of(kBaselinesName);
  const uint64_t whole_records = TRY(info_of(file.get(), path)).size / sizeof(Baseline);
  lseek(file.get(), static_cast<off_t>(whole_records * sizeof(Baseline)), SEEK_SET);
  TRY(write_all(
      file.get(),
      {reinterpret_cast<const char*>(pending_.data()), pending_.size() * sizeof(Baseline)}, path));
  if (durably && fdatasync(file.get()) != 0) return cannot("write", path);
  return {};
}

}  // namespace stagehand
