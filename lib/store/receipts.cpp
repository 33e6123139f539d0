#include "store/receipts.hpp"

#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kSumsName = "receipts";
// Each is a series in the monitoring system.
constexpr size_t kMostSlowPaths = 100;
constexpr size_t kMostPathsOfAJob = 10;
constexpr size_t kLongestSlowPath = 300;

struct SumLine {
  std::string metric;
  std::string label;
  int64_t seconds = 0;

  static void members(auto& self, auto each) {
    each("metric", self.metric);
    each("label", self.label);
    each("seconds", self.seconds);
  }
};

}  // namespace

void add_receipt_sums(const std::string& store, ReceiptSums& sums) {
  for (const auto& line :
       decode_records<SumLine>(read_file(join_path(store, kSumsName)).value_or("")))
    sums[line.metric][line.label] += line.seconds;
}

Result<> count_receipt(const Dir& store, const Dir& work, uid_t user) {
  const Fd file = TRY(work.open_file(kReceiptName, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  const auto figures =
      TRY(decode_record<ReceiptFigures>(TRY(read_all(file.get(), "", 1U << 16U)), ""));
  ReceiptSums sums;
  add_receipt_sums(store.path(), sums);
  const auto add = [&](const char* metric, const std::string& label, int64_t seconds) {
    int64_t& sum = sums[metric][label];
    sum = std::min<int64_t>(sum + std::clamp<int64_t>(seconds, 0, 1LL << 40U), 1LL << 56U);
  };
  add("cpu", std::to_string(user), figures.cpu_seconds);
  add("idle_cpu", std::to_string(user), figures.idle_cpu_seconds);
  add("gpu", std::to_string(user), figures.gpu_seconds);
  add("idle_gpu", std::to_string(user), figures.idle_gpu_seconds);
  for (size_t i = 0; i < std::min({figures.paths.size(), figures.waited.size(), kMostPathsOfAJob});
       ++i)
    add(kSlowReadMetric, printable(figures.paths[i].substr(0, kLongestSlowPath)),
        figures.waited[i]);
  for (auto& paths = sums[kSlowReadMetric]; paths.size() > kMostSlowPaths;)
    paths.erase(std::ranges::min_element(paths, {}, [](const auto& one) { return one.second; }));
  std::string lines;
  for (const auto& [metric, by_label] : sums) {
    for (const auto& [label, seconds] : by_label)
      lines += encode_record(SumLine{metric, label, seconds});
  }
  return replace_file(store, kSumsName, lines, 0600, Durability::cached);
}

}  // namespace stagehand
