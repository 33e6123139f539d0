// Shows how far a long transfer is: a bar on a terminal, and otherwise a line a minute.
#pragma once

#include <thread>

#include "copy/listing.hpp"
#include "copy/meter.hpp"

namespace stagehand {

// "12% [=>        ] 1.2 GiB of 10.0 GiB, 3 of 8 files, 85.0 MiB/s, 1m46s left". A bar needs room.
std::string progress_text(const Totals& done, const Totals& all, double seconds, size_t bar_width);

class Progress {
 public:
  // `verb` is such as "staging". A transfer that is soon over shows nothing.
  Progress(std::string verb, const Meter& meter, Totals all);

 private:
  std::jthread thread_;
};

}  // namespace stagehand
