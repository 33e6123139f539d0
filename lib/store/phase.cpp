#include "store/phase.hpp"

#include "store/run.hpp"
#include "store/version1.hpp"
#include "sys/record.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

Result<Standing> read_standing(const std::string& run) {
  const Dir work = TRY(TRY(Dir::open(run)).child(kWorkName));
  const auto line = work.read(kPhaseName, 4096);
  if (!line && line.error().code == ENOENT) {
    if (const auto record = Run::load(run); record && is_version_1(*record))
      return standing_of_version_1(*record, work);
  }
  const std::string path = work.path_of(kPhaseName);
  const Standing standing = TRY(decode_record<Standing>(TRY(Result<std::string>(line)), path));
  // A job's start does not wait for the disk, so a power cut may have undone the step to "running".
  if (!has_started(standing.phase) && TRY(work.info(kPhaseName)).modified < boot_time()) {
    return fail("{} is from before the node's last start, and may be out of date", path);
  }
  return standing;
}

Result<> write_standing(const Dir& work, const Standing& standing) {
  return rewrite_line(work, kPhaseName, encode_record(standing), 0600, Durability::cached);
}

}  // namespace stagehand
