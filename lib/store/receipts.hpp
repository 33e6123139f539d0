// STORE/receipts: the sums of the jobs' receipts, by their users' word, for monitoring. Only root
// can read it, since it names users' directories.
#pragma once

#include <map>

#include "sys/dir.hpp"
#include "sys/record.hpp"

namespace stagehand {

// In work/.
inline constexpr const char* kReceiptName = "receipt";

struct ReceiptFigures {
  int64_t cpu_seconds = 0;  // that were allocated
  int64_t idle_cpu_seconds = 0;
  int64_t gpu_seconds = 0;
  int64_t idle_gpu_seconds = 0;
  Strings paths{};                // on file servers
  std::vector<int64_t> waited{};  // for each of those, in seconds

  static void members(auto& self, auto each) {
    each("cpu", self.cpu_seconds);
    each("idle_cpu", self.idle_cpu_seconds);
    each("gpu", self.gpu_seconds);
    each("idle_gpu", self.idle_gpu_seconds);
    each("path", self.paths);
    each("waited", self.waited);
  }
};

// Seconds, by a metric's name and then by a uid or a path.
using ReceiptSums = std::map<std::string, std::map<std::string, int64_t>>;
inline constexpr const char* kSlowReadMetric = "slow_read";

void add_receipt_sums(const std::string& store, ReceiptSums& sums);
// For root, under the lock of the store's counters.
Result<> count_receipt(const Dir& store, const Dir& work, uid_t user);

}  // namespace stagehand
