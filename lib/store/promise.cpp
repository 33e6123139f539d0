#include "store/promise.hpp"

#include "store/run.hpp"
#include "store/stores.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

Promise read_promise(const std::string& run) {
  return decode_record<Promise>(read_file(join_path(run, kPromiseName), 256).value_or(""),
                                kPromiseName)
      .value_or(Promise{});
}

Result<> write_promise(const std::string& run, const Promise& promise) {
  return rewrite_line(TRY(Dir::open(run)), kPromiseName, encode_record(promise), 0644,
                      Durability::cached);
}

uint64_t promised_to_others(const std::string& run) {
  constexpr uint64_t most = 1ULL << 50U;
  uint64_t sum = 0;
  for (const auto& other : runs_in(std::string(parent_path(run))).value_or(Strings{})) {
    const Promise promise = other == run ? Promise{} : read_promise(other);
    if (promise.bytes <= promise.used) continue;
    const auto record = Run::load(other);
    if (record && !record->is_held() && record->created > boot_time())
      sum += std::min(promise.bytes - promise.used, most);
  }
  return sum;
}

}  // namespace stagehand
