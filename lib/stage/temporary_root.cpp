#include "stage/temporary_root.hpp"

#include <unistd.h>

#include "store/stores.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

std::optional<std::string> named_root(const std::string& named) {
  if (!named.starts_with('/')) return std::nullopt;
  // Slurm itself makes a missing $TMPDIR, but only after this.
  mkdir(named.c_str(), 0700);
  const auto root = real_path(named).and_then(Dir::open);
  // /tmp is what Slurm sets for a job that has none.
  if (!root || root->path() == resolved_path("/tmp") || access(named.c_str(), W_OK | X_OK) != 0 ||
      file_system_of(*root).value_or(FileSystem{.remote = true}).remote)
    return std::nullopt;
  return root->path();
}

// By tmpfiles.d(5), in which a file hides those of its name in the later directories.
bool boot_empties_tmp() {
  Strings seen;
  for (const char* directory : {"/etc/tmpfiles.d", "/run/tmpfiles.d", "/usr/lib/tmpfiles.d"}) {
    for (const auto& name : names_in(directory).value_or(Strings{})) {
      if (!name.ends_with(".conf") || has(seen, name)) continue;
      seen.push_back(name);
      for (const auto& line : split(read_file(join_path(directory, name)).value_or(""), "\n")) {
        const Strings words = split(line, " \t");
        if (words.size() > 1 && holds("DR", words[0].substr(0, 1)) &&
            has({"/tmp", "/tmp/", "/tmp/*"}, words[1]))
          return true;
      }
    }
  }
  return false;
}

}  // namespace

TemporaryRoots::TemporaryRoots(const std::string& named, const std::string& slurm_conf,
                               std::string node)
    : node_(std::move(node)), private_(slurm_conf, node_) {
  // A site that gives each job a /tmp of its own has chosen where that is.
  const bool has_chosen = private_.hold("/tmp") || private_.hold("/var/tmp");
  const auto own = named_root(named);
  usual_ = own ? *own : has_chosen ? resolved_path("/tmp") : default_temporary_root();
}

bool TemporaryRoots::is_emptied() const {
  return private_.hold(usual_) ||
         (path_below(resolved_path("/tmp"), usual_) && local_disk_at("/var/tmp") &&
          !private_.hold("/var/tmp") && boot_empties_tmp());
}

Result<std::string> TemporaryRoots::lasting(const Workspace& workspace) const {
  if (!private_.hold(usual_)) return resolved_path("/var/tmp");
  if (private_.can_give_way_to(workspace.store())) return workspace.directory().path();
  return fail(
      "Slurm empties {} on {} before the epilog, so the job could lose its results there; ask an "
      "admin to name another directory in scratch.roots",
      usual_, node_);
}

}  // namespace stagehand
