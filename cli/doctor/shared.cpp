// Whether jobs can cache the data and software that the site shares, and nothing that they must
// not.
#include <pwd.h>

#include "cli/doctor/examination.hpp"
#include "store/mount_point.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

Strings homes_of_all() {
  Strings homes;
  setpwent();
  while (const passwd* account = getpwent()) homes.push_back(tidy_path(account->pw_dir));
  endpwent();
  return homes;
}

// For a real path.
Result<> check_root(const std::string& root, const Strings& homes) {
  if (!check_outside_system(root)) return fail("it is a part of the system, or contains one");
  for (const auto& home : homes) {
    if (path_below(root, home)) return fail("it contains the home directory {}", home);
  }
  return {};
}

}  // namespace

void check_shared(const Site& site, Report& report) {
  const Strings roots = site.config.stage.all_shared();
  const Strings homes = homes_of_all();
  for (const auto& root : roots) {
    const char* key = has(site.config.stage.sealed, root) ? "stage.sealed" : "stage.shared";
    if (const auto sound = check_root(resolved_path(root), homes); !sound) {
      report.finding(text("{}: jobs must not cover {}: {}", key, root, sound.error().message),
                     "list the directories of data or software that are in it");
    } else if (!site.nodes_here.empty() && !info_of(root)) {
      report.note(text("{}: this host has no {}", key, root), "if that is not meant, correct it");
    }
  }
  if (!roots.empty()) return;
  Strings servers = file_server_mounts();
  std::erase_if(servers, [&](const std::string& path) { return !check_root(path, homes); });
  if (servers.empty()) return;
  report.note(
      "--stage-data and --stage-env cache only what a user owns or can write in, so not the site's "
      "data sets and modules",
      text("list the directories that have those in stage.shared; this host mounts {}",
           some_of(servers)));
}

}  // namespace stagehand::cli
