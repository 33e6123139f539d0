#include "stage/in/freshness.hpp"

#include <unistd.h>

#include "store/cache_entry.hpp"
#include "store/mount_point.hpp"
#include "sys/file_time.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kBegunName = "begun";              // in the entry: a token
constexpr const char* kCheckedName = "checked";          // in the entry: a Check
constexpr const char* kDirectoriesName = "directories";  // in a version: names, each ended by NUL

struct Check {
  std::string token;
  std::string version;
  std::string seal;

  static void members(auto& self, auto each) {
    each("token", self.token);
    each("version", self.version);
    each("seal", self.seal);
  }
};

}  // namespace

Result<Freshness> Freshness::on_arrival(const Job& job, const std::string& key,
                                        const std::string& path, const Strings& unused) {
  Freshness freshness;
  const std::string begun = text("{}/{}/{}", own_cache(job.workspace.store()), key, kBegunName);
  freshness.earlier_check_ = TRY(if_present(read_file(begun))).value_or("");
  const Strings levels = levels_to_root(real_paths(job.config.stage.sealed), path);
  if (levels.empty()) return freshness;
  if (access(path.c_str(), R_OK) != 0) return cannot("read", path);
  // A power cut may have cost the copy some contents, so a seal lasts until the next boot.
  Fields stamps;
  stamps.add("boot", TRY(read_file("/proc/sys/kernel/random/boot_id"))).add_all("unused", unused);
  for (const auto& above : levels) {
    const FileInfo info = TRY(fresh_info_of(above));
    outlast_tick(info);
    stamps.add("stamp", text("{} {} {} {}", info.inode, info.size, info.modified, info.changed));
  }
  freshness.stamps_ = stamps.encode();
  return freshness;
}

// A cleaner of old files that has been in the copy has changed the time of a directory.
Result<std::string> Freshness::seal_of(const CacheVersion& version) const {
  const Dir tree = TRY(Dir::open(version.tree()));
  const std::string names = TRY(read_file(join_path(version.path, kDirectoriesName), SIZE_MAX));
  FactHash times('D');
  for (const auto& name : split(names, {"\0", 1})) times.number(TRY(tree.info(name)).changed);
  const Fact fact = times.fact();
  return digest(stamps_ + std::string(fact.begin(), fact.end()));
}

std::optional<CacheVersion> Freshness::proven_version(const LockedCacheEntry& entry) const {
  auto version = entry.current();
  const auto last = decode_record<Check>(entry.directory().read(kCheckedName).value_or(""), "");
  if (!version || !last || last->version != base_name(version->path)) return std::nullopt;
  const bool began_later =
      last->token != earlier_check_ && entry.directory().read(kBegunName) == last->token;
  if (began_later || (is_sealed() && seal_of(*version) == last->seal)) return version;
  return std::nullopt;
}

Result<std::string> Freshness::begin_check(const LockedCacheEntry& entry) {
  std::string token = random_token();
  TRY(replace_file(entry.directory(), kBegunName, token, 0600, Durability::cached));
  return token;
}

Result<> Freshness::end_check(const LockedCacheEntry& entry, const std::string& token,
                              const CacheVersion& version, const Strings& directories) const {
  Check check{token, std::string(base_name(version.path)), ""};
  if (is_sealed()) {
    TRY(replace_file(TRY(Dir::open(version.path)), kDirectoriesName,
                     std::string(".\0", 2) + join(directories, {"\0", 1}), 0600,
                     Durability::cached));
    check.seal = TRY(seal_of(version));
  }
  return replace_file(entry.directory(), kCheckedName, encode_record(check), 0600,
                      Durability::cached);
}

}  // namespace stagehand
