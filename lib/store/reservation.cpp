#include "store/reservation.hpp"

#include "store/run.hpp"
#include "store/stores.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

static Reservation reservation_in(const std::string& file) {
  return decode_record<Reservation>(read_file(file, 256).value_or(""), kReservationName)
      .value_or(Reservation{});
}

Reservation read_reservation(const std::string& run) {
  return reservation_in(join_path(run, kReservationName));
}

Result<> write_reservation(const std::string& run, const Reservation& reservation) {
  return rewrite_line(TRY(Dir::open(run)), kReservationName, encode_record(reservation), 0644,
                      Durability::cached);
}

uint64_t reserved_for_others(const std::string& run) {
  constexpr uint64_t most = 1ULL << 50U;
  uint64_t sum = 0;
  const std::string promises = join_path(parent_path(run), kPromisesName);
  for (const auto& name : names_in(promises).value_or(Strings{})) {
    const std::string file = join_path(promises, name);
    const Reservation other = name == digest(base_name(run)) ? Reservation{} : reservation_in(file);
    // One with no other name is left from a run that has gone.
    const FileInfo info = info_of(file).value_or(FileInfo{});
    if (other.bytes > other.used && info.has_other_names && info.modified > boot_time())
      sum += std::min(other.bytes - other.used, most);
  }
  return sum;
}

}  // namespace stagehand
