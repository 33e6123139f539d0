#include "slurm/epilog_time.hpp"

#include <algorithm>

namespace stagehand {

EpilogTime EpilogTime::within(Seconds limit, std::optional<Seconds> timeout) {
  EpilogTime time{limit};
  if (!timeout) return time;
  constexpr Seconds to_close = 3s;  // for the records and the messages
  const Seconds usable = std::max(*timeout - to_close, 1s);
  time.to_hold = std::min(time.to_hold, usable / 4);
  time.to_deliver = std::min(limit, usable - time.to_hold);
  return time;
}

}  // namespace stagehand
