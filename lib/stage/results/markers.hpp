// Tiny files that were closed after a checkpoint, an archive's member or an upload. Those go after
// the other files, so such a marker has to go later still.
#pragma once

#include "stage/results/changes.hpp"
#include "sync/push.hpp"

namespace stagehand {

class LateMarkers {
 public:
  explicit LateMarkers(Pair& pair) : pair_(pair) {}
  // Takes them out of the writes. `saved` are the checkpoints that a running job is about to get.
  void set_aside(Changes& changes, const Listing& saved);
  // When all else has been tried. Those whose larger files are missing stay behind.
  void send(const Changes& changes, Push& push);

 private:
  Pair& pair_;
  Listing markers_;
  Listing uploads_;  // the larger ones
};

}  // namespace stagehand
