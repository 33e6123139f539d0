// Whether transfer.slots_dir can limit transfers across the cluster.
#include "cli/doctor/examination.hpp"
#include "sys/file_system.hpp"
#include "sys/lock.hpp"
#include "sys/replace_file.hpp"

namespace stagehand::cli {
namespace {

Result<> try_locks(const Dir& directory) {
  const std::string name = ".doctor-" + random_token();
  const auto both = [&]() -> Result<> {
    const Fd first = TRY(lock_file(directory, name, Waiting::give_up));
    const auto second = lock_file(directory, name, Waiting::give_up);
    if (second) return fail("the file system granted the same lock twice");
    return second.error().code == EWOULDBLOCK ? Result<>{} : Failure(second.error());
  };
  auto outcome = both();
  best_effort(directory.remove_file(name));
  return outcome;
}

}  // namespace

void check_slots(const Site& site, Report& report) {
  const std::string& path = site.config.transfer.slots_dir;
  if (path.empty() || site.config.transfer.slots == 0) return;
  const std::string make =
      text("install -d -m 1777 {}, on a file system that all nodes mount", path);
  const auto directory = real_path(path).and_then(Dir::open);
  if (!directory) return report.finding("transfer.slots_dir: " + directory.error().message, make);
  if ((info_of(path).value_or(FileInfo{}).mode & 01003U) != 01003U) {
    return report.finding(
        text("transfer.slots_dir: {} needs mode 1777, for all users to make locks there", path),
        make);
  }

  const std::string remount =
      "mount it with locks that hold across nodes (NFS without nolock or local_lock, Lustre with "
      "flock), or name another directory";
  const auto no_locks = [&](const std::string& cause) {
    report.finding(
        text("transfer.slots_dir: {} has no working locks, so transfers are not limited: {}", path,
             cause),
        remount);
  };
  if (const auto tried = try_locks(*directory); !tried) return no_locks(tried.error().message);
  if (const auto option = local_lock_option(directory->path()))
    return no_locks("it is mounted with " + *option);
  if (!file_system_of(*directory).value_or(FileSystem{}).remote) {
    report.note(text("transfer.slots_dir: {} is on this host's own disk", path),
                "unless the nodes mount it from here, name a directory that they share");
  }
}

}  // namespace stagehand::cli
