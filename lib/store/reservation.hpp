// RUN/promise tells other users' jobs how much room a run has reserved, and how much it uses. The
// run's user can fake that, but could as well fill the disk.
#pragma once

#include "sys/dir.hpp"
#include "sys/record.hpp"

namespace stagehand {

inline constexpr const char* kReservationName = "promise";

struct Reservation {
  uint64_t bytes = 0;
  uint64_t used = 0;

  static void members(auto& self, auto each) {
    each("bytes", self.bytes);
    each("used", self.used);
  }
};

Reservation read_reservation(const std::string& run);
Result<> write_reservation(const std::string& run, const Reservation& reservation);
// The room that the store's other runs have reserved, and do not use yet.
uint64_t reserved_for_others(const std::string& run);

}  // namespace stagehand
