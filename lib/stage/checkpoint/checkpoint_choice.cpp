#include "stage/checkpoint/checkpoint_choice.hpp"

#include "stage/checkpoint/checkpoints.hpp"

namespace stagehand {
namespace {

// A program may write a checkpoint in several goes, closing it between them.
constexpr int64_t kQuietFor = kNanosecondsASecond;

}  // namespace

Saving saving_of(const Found& checkpoint, std::string_view name, const Order& order,
                 const Context& context, const Manifest& manifest) {
  // A program links to a checkpoint when it has finished it.
  const auto link = checkpoint.source == checkpoint.actual
                        ? fail("none")
                        : info_of(checkpoint.source, Links::keep);
  const bool seen_whole = manifest.knows(fact::whole(name, checkpoint.info)) ||
                          (link && link->is_link() && checkpoint.info.modified <= link->changed);
  if (!order.job_is_running) {
    return seen_whole || manifest.knows(fact::staged(name, checkpoint.info)) ? Saving::now
                                                                             : Saving::beside;
  }
  const int64_t interval = context.plan.checkpoint_interval().count() * kNanosecondsASecond;
  const auto last = info_of(checkpoint.destination);
  const bool quiet = wall_clock() - checkpoint.info.changed >= kQuietFor;
  const bool grown_up = last ? checkpoint.info.size >= last->size
                             : seen_whole || wall_clock() - context.started > 2 * interval;
  const bool busy = is_being_written(checkpoint.actual) || (order.periodic && !quiet && !grown_up);
  return busy ? Saving::later : Saving::now;
}

}  // namespace stagehand
