// RUN/promise tells other users' jobs how much room a run has been promised, and how much it uses.
// Its user writes it, and could as well fill the disk.
#pragma once

#include "sys/dir.hpp"
#include "sys/record.hpp"

namespace stagehand {

inline constexpr const char* kPromiseName = "promise";

struct Promise {
  uint64_t bytes = 0;
  uint64_t used = 0;

  static void members(auto& self, auto each) {
    each("bytes", self.bytes);
    each("used", self.used);
  }
};

Promise read_promise(const std::string& run);
Result<> write_promise(const std::string& run, const Promise& promise);
// What the store's other runs have been promised, and do not use yet.
uint64_t promised_to_others(const std::string& run);

}  // namespace stagehand
