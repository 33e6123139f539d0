#include "store/counters.hpp"

#include <algorithm>

#include "store/phase.hpp"
#include "store/receipts.hpp"
#include "store/run.hpp"
#include "store/stores.hpp"
#include "sys/lock.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

constexpr const char* kFileName = "counters";
constexpr const char* kCountingName = ".counting";

}  // namespace

Counters read_counters(const std::string& store) {
  return decode_record<Counters>(read_file(join_path(store, kFileName)).value_or(""), kFileName)
      .value_or(Counters{});
}

Result<> count_failed_start(const std::string& state_dir) {
  const Dir store = TRY(open_private(state_dir, kStoreMode));
  const Fd lock = TRY(lock_file(store, kCountingName));
  Counters counters = read_counters(store.path());
  counters.failed_starts = counters.failed_starts.value_or(0) + 1;
  return rewrite_line(store, kFileName, encode_record(counters), 0644, Durability::cached);
}

Result<> count_run(const std::string& run, uid_t user, bool is_held) {
  const Dir store = TRY(Dir::open(std::string(parent_path(run))));
  const Dir work = TRY(TRY(Dir::open(run)).child(kWorkName));
  const auto file = work.open_file(kTransfersName, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const std::string lines = file ? read_all(file->get(), "").value_or("") : "";
  const Fd lock = TRY(lock_file(store, kCountingName));
  best_effort(count_receipt(store, work, user));
  Counters counters = read_counters(store.path());
  ++counters.runs;
  counters.held += is_held ? 1 : 0;
  if (read_run_state(run).value_or(RunState{}).phase == Phase::staging)
    counters.failed_starts = counters.failed_starts.value_or(0) + 1;
  for (const auto& line : split(lines, "\n")) {
    const Fields event = Fields::decode(line, "").value_or(Fields{});
    const auto add = [&](int64_t& sum, const char* key) {
      sum = std::min<int64_t>(sum + std::clamp<int64_t>(event.number(key), 0, 1LL << 50U),
                              1LL << 62U);
    };
    Counters::Way& way = event.get("direction") == "in" ? counters.in : counters.out;
    ++way.transfers;
    add(way.files, "files");
    add(way.bytes, "bytes");
    add(way.failures, "failures");
  }
  return rewrite_line(store, kFileName, encode_record(counters), 0644, Durability::cached);
}

}  // namespace stagehand
