// What a delivery has to do, found before any of it is done.
#pragma once

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/fact_set.hpp"
#include "stage/results/result_routes.hpp"
#include "stage/transfer.hpp"
#include "sync/pair.hpp"

namespace stagehand {

// What a delivery from scratch works with.
struct Sources {
  const Job& job;
  const DeliveryRule& rule;
  const Places& places;
  Pair& pair;
  const FactSet& events;
  Checkpoints checkpoints;

  [[nodiscard]] bool is_checkpoint(std::string_view name, const FileInfo& info) const {
    return checkpoints.cover(name) && !events.knows(fact::log(name, info));
  }
};

struct Archive {
  std::string path;
  Listing members;
  bool may_replace = false;
};

struct Changes {
  std::vector<Route> routes;  // of the writes, by which links are made to follow their targets
  Listing writes;
  Listing checkpoints;                // they appear together, after all the rest
  Listing in_doubt;                   // checkpoints that go beside the saved ones
  std::vector<FileInfo> waiting;      // closed files that a later delivery sends
  int64_t waiting_since = INT64_MAX;  // when the oldest of those, or of the open ones, was made
  std::vector<Archive> archives;
};

// Stands for all the files of an archive: it differs if any of them does.
FileInfo fingerprint_of(const Listing& members);

// Writes nothing outside scratch. What it learns besides is entered in `delivery`.
// `is_superseded`: all checkpoints go beside the saved ones.
Result<Changes> find_changes(const Sources& sources, const DeliveryRule& rule, bool is_superseded,
                             Delivery& delivery);

}  // namespace stagehand
