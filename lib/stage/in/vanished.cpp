#include "stage/in/vanished.hpp"

#include <unistd.h>

#include "copy/listing.hpp"
#include "stage/baselines.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/ledger.hpp"
#include "stage/manifest.hpp"
#include "sys/path.hpp"

namespace stagehand {

Result<> drop_vanished(const Workspace& workspace, const Places& places) {
  Manifest manifest(workspace.directory());
  TRY(manifest.load());
  Baselines baselines(workspace.directory());
  TRY(baselines.load());
  Ledger ledger(workspace);
  const auto look = [&](const Found& found) {
    if (!found.info.is_regular())
      return found.info.is_directory() ? Choice::look_inside : Choice::leave;
    const std::string name(places.name_of(found.source));
    const std::string twin = join_path(places.origin, name);
    const bool is_copy = manifest.knows(fact::saved(name, found.info, twin)) ||
                         manifest.knows(fact::delivered(name, found.info, twin)) ||
                         (manifest.knows(fact::staged(name, found.info)) &&
                          baselines.latest(name).value_or(Baseline{}).twin == key_of(twin));
    if (!is_copy) return Choice::leave;
    const auto there = if_present(fresh_info_of(twin, Links::keep));
    if (!there || *there || is_being_written(found.source)) return Choice::leave;
    // Entered first, or this would pass for a removal by the job.
    ledger.add({name, twin, Placed::Role::gone});
    if (ledger.check()) unlink(found.source.c_str());
    return Choice::leave;
  };
  // If the origin itself is out of sight, scratch may have the only copies.
  TRY(Dir::open(places.origin));
  return list_routes({{places.scratch, "/"}}, look, 16, Access::force).problems.result();
}

}  // namespace stagehand
