#include "job/sighting.hpp"

namespace stagehand {
namespace {

// A writer that goes on for this long after a signal has survived it.
constexpr int64_t kSurvival = 50'000'000;

}  // namespace

Wholeness judge(const Sighting& file, const Ending& signal, Task task, int64_t now) {
  const bool exited = task == Task::exited;
  if (file.renamed) return Wholeness::sure;
  if (signal.began == 0)
    return exited || (file.closed != 0 && now - file.closed >= kSettle) ? Wholeness::sure
                                                                        : Wholeness::cut_off;
  const bool wrote_on = file.modified > signal.struck + kSurvival;
  if (file.opened > signal.began) return wrote_on || exited ? Wholeness::sure : Wholeness::cut_off;
  return wrote_on || (exited && file.writer_listens) ? Wholeness::likely : Wholeness::cut_off;
}

}  // namespace stagehand
