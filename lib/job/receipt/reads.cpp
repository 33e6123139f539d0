#include "job/receipt/reads.hpp"

#include <algorithm>

#include "sys/path.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr int64_t kSmallFileSize = kMebibyte;
constexpr size_t kMostPaths = 20'000;

// Each directory and file, with the waits for all that is in it.
class WaitTree {
 public:
  WaitTree(const WaitsByPath& waits, const std::function<Fit(const std::string&)>& fit_of)
      : fit_of_(fit_of) {
    for (const auto& [path, own] : waits) {
      for (std::string at = path; at.size() > 1; at = std::string(parent_path(at))) {
        totals_[at] += own;
        children_[std::string(parent_path(at))].insert(at);
      }
      totals_["/"] += own;
    }
  }

  void choose(const std::string& path, WaitsByPath& chosen) {
    const Waits& here = totals_[path];
    if (here.time * 10 < totals_["/"].time) return;
    Strings below(children_[path].begin(), children_[path].end());
    std::ranges::stable_sort(below, std::greater(),
                             [&](const auto& one) { return totals_[one].time; });
    Clock::duration in_two{};
    for (size_t i = 0; i < std::min<size_t>(below.size(), 2); ++i) in_two += totals_[below[i]].time;
    const Fit fit = path == "/" ? Fit::too_wide : fit_of_(path);
    if (fit == Fit::whole || (fit == Fit::any && in_two * 4 < here.time * 3)) {
      chosen[path] = here;
      return;
    }
    for (const auto& one : below) choose(one, chosen);
  }

 private:
  const std::function<Fit(const std::string&)>& fit_of_;
  WaitsByPath totals_;
  std::map<std::string, std::set<std::string>> children_;
};

}  // namespace

bool ReadTally::is_read_again(const FileCall& call) {
  if (spans_.size() == kMostPaths) spans_.clear();
  auto& readers = spans_[call.path];
  const bool is_again = std::ranges::any_of(readers, [&](const auto& reader) {
    const auto [first, last] = reader.second;
    return call.offset < last && (call.offset >= first || reader.first == call.process);
  });
  if (readers.size() == 1000) readers.clear();
  int64_t& last = readers.try_emplace(call.process, call.offset, call.offset).first->second.second;
  last = std::max(last, call.offset);
  return is_again;
}

void ReadTally::add(const FileActivity& activity, Clock::duration time) {
  const int64_t busy =
      activity.running + std::ranges::count_if(activity.calls, [](const auto& call) {
        return call.kind != FileCall::Kind::write;
      });
  for (const auto& call : activity.calls) {
    if (call.kind == FileCall::Kind::write) {
      if (written.size() < kMostPaths && !holds(call.path, "__pycache__"))
        written.emplace(parent_path(call.path));
    } else if (call.offset < kSmallFileSize || is_read_again(call)) {
      // A long job's later files count for their directory.
      const std::string path(waits.size() < kMostPaths ? call.path : parent_path(call.path));
      if (waits.size() < 2 * kMostPaths || waits.contains(path)) waits[path] += {1, time / busy};
    }
  }
}

bool is_significant(const Waits& waits, Clock::duration elapsed) {
  return waits.samples >= 8 && waits.time >= 2s && waits.time * 5 >= elapsed;
}

WaitsByPath places_of(const WaitsByPath& waits,
                      const std::function<Fit(const std::string&)>& fit_of) {
  WaitsByPath chosen;
  WaitTree(waits, fit_of).choose("/", chosen);
  return chosen;
}

}  // namespace stagehand
