// STORE/counters: what the runs in a store have transferred, by their users' word, for monitoring.
#pragma once

#include "sys/dir.hpp"
#include "sys/record.hpp"

namespace stagehand {

struct Counters {
  struct Way {
    int64_t transfers = 0;
    int64_t files = 0;
    int64_t bytes = 0;
    int64_t failures = 0;
  };

  Way in;
  Way out;
  int64_t runs = 0;
  int64_t held = 0;
  std::optional<int64_t> failed_starts{};

  static void members(auto& self, auto each) {
    each("in_transfers", self.in.transfers);
    each("in_files", self.in.files);
    each("in_bytes", self.in.bytes);
    each("in_failures", self.in.failures);
    each("out_transfers", self.out.transfers);
    each("out_files", self.out.files);
    each("out_bytes", self.out.bytes);
    each("out_failures", self.out.failures);
    each("runs", self.runs);
    each("held", self.held);
    each("failed_starts", self.failed_starts);
  }
};

Counters read_counters(const std::string& store);
// For root, when it first closes a run.
Result<> count_run(const std::string& run, uid_t user, bool is_held);
// For a step that got no run, in the store that is not on a scratch disk.
Result<> count_failed_start(const std::string& state_dir);

}  // namespace stagehand
