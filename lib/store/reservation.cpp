#include "store/reservation.hpp"

#include "store/run.hpp"
#include "store/stores.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

Reservation read_reservation(const std::string& run) {
  return decode_record<Reservation>(read_file(join_path(run, kReservationName), 256).value_or(""),
                                    kReservationName)
      .value_or(Reservation{});
}

Result<> write_reservation(const std::string& run, const Reservation& reservation) {
  return rewrite_line(TRY(Dir::open(run)), kReservationName, encode_record(reservation), 0644,
                      Durability::cached);
}

uint64_t reserved_for_others(const std::string& run) {
  constexpr uint64_t most = 1ULL << 50U;
  uint64_t sum = 0;
  for (const auto& other : runs_in(std::string(parent_path(run))).value_or(Strings{})) {
    const Reservation reservation = other == run ? Reservation{} : read_reservation(other);
    if (reservation.bytes <= reservation.used) continue;
    const auto record = Run::load(other);
    if (record && !record->is_held() && record->created > boot_time())
      sum += std::min(reservation.bytes - reservation.used, most);
  }
  return sum;
}

}  // namespace stagehand
