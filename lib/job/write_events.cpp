#include "job/write_events.hpp"

namespace stagehand {
namespace {

// A writer that goes on for this long after a signal has survived it.
constexpr int64_t kSurvival = 50'000'000;

}  // namespace

Completeness judge(const WriteEvents& file, const Ending& signal, Task task, int64_t now) {
  const bool exited = task == Task::exited;
  if (file.renamed) return Completeness::sure;
  if (signal.began == 0)
    return exited || (file.closed != 0 && now - file.closed >= kSettle) ? Completeness::sure
                                                                        : Completeness::cut_off;
  const bool wrote_on = file.modified > signal.struck + kSurvival;
  if (file.opened > signal.began)
    return wrote_on || exited ? Completeness::sure : Completeness::cut_off;
  return wrote_on || (exited && file.writer_listens) ? Completeness::likely : Completeness::cut_off;
}

}  // namespace stagehand
