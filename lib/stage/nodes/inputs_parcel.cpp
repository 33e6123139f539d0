#include "stage/nodes/inputs_parcel.hpp"

#include "copy/checksum.hpp"
#include "stage/baselines.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

constexpr size_t kLongestRecord = 1ULL << 32U;

Result<> pack_record(const Dir& directory, const char* name, ParcelWriter& parcel) {
  return parcel.add_text(TRY(if_present(directory.read(name, kLongestRecord))).value_or(""));
}

// `made` is told of each name.
Result<> unpack_tree(
    const std::string& top, ParcelReader& parcel,
    const std::function<void(const std::string&, const FileInfo&, const Contents&)>& made) {
  DirectoryMaker directories(top);
  while (const auto item = TRY(parcel.next())) {
    const std::string path = join_path(top, item->name);
    if (item->info().is_directory()) {
      TRY(directories.make(*item));
      made(item->name, item->info(), {});
    } else {
      const Contents contents = TRY(parcel.make(*item, path));
      made(item->name, TRY(info_of(path, Links::keep)), contents);
    }
  }
  directories.finish();
  return {};
}

}  // namespace

uint64_t room_for(const Tree& tree) {
  uint64_t bytes = 0;
  for (const auto& [name, info] : tree) bytes += info.sparse ? 0 : info.size;
  return bytes;
}

Result<> pack_inputs(const Workspace& workspace, const Tree& tree, Agreement& agreement,
                     ParcelWriter& parcel) {
  for (const char* name : {"manifest", "baselines", kLedgerName})
    TRY(pack_record(workspace.directory(), name, parcel));
  const std::string scratch = workspace.scratch();
  for (const auto& [name, info] : tree) {
    const Contents contents = TRY(parcel.add({name}, join_path(scratch, name), info));
    if (!name.empty()) agreement.set(name, {info, contents.sum});
  }
  TRY(agreement.flush());
  return parcel.finish();
}

Result<> unpack_staged(const Job& job, Agreement& agreement, ParcelReader& parcel) {
  const Dir& work = job.workspace.directory();
  Manifest manifest(work);
  manifest.add_all(TRY(parcel.next_text()));
  for (const char* name : {"baselines", kLedgerName})
    TRY(replace_file(work, name, TRY(parcel.next_text()), 0600, Durability::cached));
  Baselines baselines(work);
  TRY(baselines.load());
  TRY(unpack_tree(job.workspace.scratch(), parcel,
                  [&](const std::string& name, const FileInfo& info, const Contents& contents) {
                    if (!name.empty()) agreement.set(name, {info, contents.sum});
                    manifest.add(info.is_directory() ? fact::staged_directory(name)
                                                     : fact::staged(name, info));
                    if (auto baseline = baselines.latest(name); baseline && baseline->inode != 0) {
                      baseline->inode = info.inode;
                      baselines.add(*baseline);
                    }
                  }));
  TRY(baselines.flush());
  TRY(agreement.flush());
  return manifest.flush();
}

Result<> pack_version(const CacheVersion& version, const Tree& tree, ParcelWriter& parcel) {
  TRY(pack_record(TRY(Dir::open(std::string(parent_path(version.path)))), kLabelName, parcel));
  TRY(parcel.add_text(version.source()));
  TRY(pack_record(TRY(Dir::open(version.path)), "manifest", parcel));
  for (const auto& [name, info] : tree)
    TRY(parcel.add({name}, join_path(version.tree(), name), info));
  return parcel.finish();
}

Result<bool> use_version(const Workspace& workspace, const std::string& key,
                         const std::string& id) {
  const CacheShelf shelf = TRY(CacheShelf::open(workspace, key));
  const auto version = shelf.current();
  if (!version || id.empty() || version->id() != id) return false;
  const Dir directory = TRY(Dir::open(version->path));
  Manifest known(directory);
  if (!known.load() || !version->if_intact(known)) return false;
  TRY(shelf.pin(*version));
  return true;
}

Result<> unpack_version(const Workspace& workspace, const std::string& key, const std::string& id,
                        ParcelReader& parcel) {
  const CacheShelf shelf = TRY(CacheShelf::open(workspace, key));
  const std::string label = TRY(parcel.next_text());
  best_effort(shelf.set_label(label));
  const auto added =
      TRY(shelf.add([&](const std::string& tree, Manifest& manifest) -> Result<std::string> {
        std::string source = TRY(parcel.next_text());
        manifest.add_all(TRY(parcel.next_text()));
        TRY(unpack_tree(tree, parcel, [](const std::string&, const FileInfo&, const Contents&) {}));
        return source;
      }));
  TRY(added.first.set_id(id));
  return shelf.pin(added.first);
}

Result<> agree_to_all(const Workspace& workspace, Agreement& agreement, bool as_own) {
  for (const auto& [name, info, before] : TRY(agreement.differences())) {
    const auto file = info.is_regular() && !as_own
                          ? open_file(join_path(workspace.scratch(), name), O_RDONLY | O_NONBLOCK)
                          : fail("none");
    const uint64_t sum = file ? checksum_of(file->get(), name, 0, info.size).value_or(0) : 0;
    agreement.set(name, {info, sum, as_own && !info.is_directory()});
  }
  return agreement.flush();
}

}  // namespace stagehand
