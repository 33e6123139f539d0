#include "broadcast/inputs.hpp"

#include "stage/baselines.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

constexpr size_t kLongestRecord = 1ULL << 32U;

Result<> pack_record(const Dir& directory, const char* name, ParcelWriter& parcel) {
  return parcel.add_text(TRY(if_present(directory.read(name, kLongestRecord))).value_or(""));
}

}  // namespace

std::string anchor_of(const CacheVersion& version) {
  return text("{}.{}", version.key, version.id());
}

Anchors anchors_of(const Workspace& workspace) {
  Anchors anchors{{"scratch", workspace.context.layout.scratch}};
  for (const auto& version : versions_in_use(workspace))
    anchors[anchor_of(version)] = version.tree();
  return anchors;
}

uint64_t room_for(const Tree& tree) {
  uint64_t bytes = 0;
  for (const auto& [name, info] : tree) bytes += info.sparse ? 0 : info.size;
  return bytes;
}

Result<> pack_inputs(const Workspace& workspace, const Tree& tree, ParcelWriter& parcel) {
  for (const char* name : {"manifest", "baselines", kLedgerName})
    TRY(pack_record(workspace.directory(), name, parcel));
  return parcel.add_tree(workspace.scratch(), tree);
}

Result<> unpack_staged(const Job& job, ParcelReader& parcel) {
  const Dir& work = job.workspace.directory();
  Manifest manifest(work);
  manifest.add_all(TRY(parcel.next_text()));
  for (const char* name : {"baselines", kLedgerName})
    TRY(replace_file(work, name, TRY(parcel.next_text()), 0600, Durability::cached));
  Baselines baselines(work);
  TRY(baselines.load());
  TRY(parcel.unpack_tree(
      job.workspace.scratch(), [&](const std::string& name, const FileInfo& info) {
        manifest.add(info.is_directory() ? fact::staged_directory(name) : fact::staged(name, info));
        if (auto baseline = baselines.latest(name); baseline && baseline->inode != 0) {
          baseline->inode = info.inode;
          baselines.add(*baseline);
        }
      }));
  TRY(baselines.flush());
  return manifest.flush();
}

Result<> pack_version(const CacheVersion& version, const Tree& tree, ParcelWriter& parcel) {
  TRY(pack_record(TRY(Dir::open(std::string(parent_path(version.path)))), kLabelName, parcel));
  TRY(parcel.add_text(version.source()));
  TRY(pack_record(TRY(Dir::open(version.path)), "manifest", parcel));
  return parcel.add_tree(version.tree(), tree);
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
        TRY(parcel.unpack_tree(tree, [](const std::string&, const FileInfo&) {}));
        return source;
      }));
  TRY(added.first.set_id(id));
  return shelf.pin(added.first);
}

}  // namespace stagehand
