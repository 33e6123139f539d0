// What a delivery has to do, found before any of it is done.
#pragma once

#include "stage/baselines.hpp"
#include "stage/ledger.hpp"
#include "stage/manifest.hpp"
#include "stage/results/result_routes.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

struct Archive {
  std::string path;
  Listing members;
  bool may_replace = false;
};

struct Changes {
  std::vector<Route> routes;  // of the writes, by which links are made to follow their targets
  Listing writes;
  Listing appends;          // files that may only have grown
  Listing checkpoints;      // they appear together, after all the rest
  Listing in_doubt;         // checkpoints that go beside the saved ones
  bool superseded = false;  // all do, since a later run has gone on from the saved ones
  std::vector<Archive> archives;
};

// Stands for all the files of an archive: it differs if any of them does.
FileInfo fingerprint_of(const Listing& members);

// Writes nothing outside scratch. What it learns besides is entered in `delivery`.
Result<Changes> find_changes(const Job& job, const DeliveryRule& rule, const Places& places,
                             const Manifest& manifest, const Baselines& baselines,
                             const Placements& placements, Delivery& delivery);

}  // namespace stagehand
