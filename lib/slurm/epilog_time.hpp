// How long root may spend on a job that has ended.
#pragma once

#include <optional>

#include "sys/clock.hpp"

namespace stagehand {

struct EpilogTime {
  Seconds to_deliver;
  Seconds to_hold = 30s;  // after that, for moving a scratch out of $TMPDIR

  // transfer.epilog_limit, or less where Slurm would kill the epilog sooner and drain the node.
  static EpilogTime within(Seconds limit, std::optional<Seconds> timeout);
};

}  // namespace stagehand
