#include "job/transfer.hpp"

#include "sys/path.hpp"

namespace stagehand {

int Job::threads(const std::vector<Route>& routes) const {
  constexpr size_t enough = 16;
  Strings places;
  for (size_t i = 0; i < routes.size() && places.size() < enough; ++i) {
    for (const auto* path : {&routes[i].source, &routes[i].destination}) {
      add_once(places, routes.size() < enough ? *path : std::string(parent_path(*path)));
    }
  }
  return threads_for(config.transfer.threads, places);
}

CopyReport transfer(const Job& job, Direction /*direction*/, Listing& listing,
                    CopyOptions options) {
  Meter meter(job.stop, job.config.transfer.bandwidth);
  options.token = job.workspace.token();
  return copy_listing(listing, options, meter);
}

}  // namespace stagehand
