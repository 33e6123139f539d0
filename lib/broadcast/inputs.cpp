#include "broadcast/inputs.hpp"

#include "plan/placeholders.hpp"
#include "stage/baselines.hpp"
#include "stage/selection.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

constexpr size_t kLongestRecord = 1ULL << 32U;

constexpr size_t kRecordsInParcel = 3;

Result<std::string> record_at(const std::string& path) {
  return TRY(if_present(read_file(path, kLongestRecord))).value_or("");
}

Result<ParcelContents> unpack_whole(const ParcelSource& source, const std::string& top,
                                    const Anchors& anchors) {
  ParcelContents unpacked = TRY(unpack_parcel(source, top, anchors));
  if (unpacked.records.size() != kRecordsInParcel)
    return fail("the first node runs another stagehand");
  return unpacked;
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

Result<Parcel> parcel_of_inputs(const Workspace& workspace) {
  const Context& context = workspace.context;
  Strings patterns;
  for (const auto& pattern : context.plan.checkpoints) {
    if (is_per_node(pattern)) patterns.push_back("./" + pattern);
  }
  const Excludes own_checkpoints = TRY(Excludes::compile(patterns, context.environment));
  const auto choose = [&](const Found& found) {
    const std::string name = found.destination.substr(1);
    return own_checkpoints.match(name) || context.layout.is_sites(name) ? Choice::leave
                                                                        : Choice::take;
  };
  Parcel parcel{{},
                list_routes({{workspace.scratch(), "/"}}, choose, 1, Access::force),
                anchors_of(workspace)};
  for (const char* name : {kManifestName, kBaselinesName, kLedgerName})
    parcel.records.push_back(TRY(record_at(workspace.directory().path_of(name))));
  return parcel;
}

Result<> unpack_staged(const Workspace& workspace, const ParcelSource& source) {
  const std::string scratch = workspace.scratch();
  const ParcelContents unpacked = TRY(unpack_whole(source, scratch, anchors_of(workspace)));
  const Dir& work = workspace.directory();
  Manifest manifest(work);
  manifest.add_all(unpacked.records[0]);
  TRY(replace_file(work, kBaselinesName, unpacked.records[1], 0600, Durability::cached));
  TRY(replace_file(work, kLedgerName, unpacked.records[2], 0600, Durability::cached));
  Baselines baselines(work);
  TRY(baselines.load());
  for (const auto& name : unpacked.names) {
    const FileInfo info = TRY(info_of(join_path(scratch, name), Links::keep));
    manifest.add(info.is_directory() ? fact::staged_directory(name) : fact::staged(name, info));
    if (auto baseline = baselines.latest(name); baseline && baseline->inode != 0) {
      baseline->inode = info.inode;
      baselines.add(*baseline);
    }
  }
  TRY(baselines.flush());
  return manifest.flush();
}

Result<Parcel> parcel_of_version(const CacheVersion& version) {
  const std::string label = TRY(record_at(join_path(parent_path(version.path), kLabelName)));
  const std::string manifest = TRY(record_at(join_path(version.path, kManifestName)));
  return Parcel{{label, version.source(), manifest}, list_routes({{version.tree(), "/"}}, {}, 1)};
}

Result<bool> use_version(const Workspace& workspace, const std::string& key,
                         const std::string& id) {
  const LockedCacheEntry cache_entry = TRY(LockedCacheEntry::open(workspace, key));
  const auto version = cache_entry.current();
  if (!version || id.empty() || version->id() != id) return false;
  const Dir directory = TRY(Dir::open(version->path));
  Manifest known(directory);
  if (!known.load() || !version->if_intact(known)) return false;
  TRY(cache_entry.pin(*version));
  return true;
}

Result<> unpack_version(const Workspace& workspace, const std::string& key, const std::string& id,
                        const ParcelSource& source) {
  const LockedCacheEntry cache_entry = TRY(LockedCacheEntry::open(workspace, key));
  const auto added =
      TRY(cache_entry.add([&](const std::string& tree, Manifest& manifest) -> Result<std::string> {
        const Strings records = TRY(unpack_whole(source, tree, {})).records;
        best_effort(cache_entry.set_label(records[0]));
        manifest.add_all(records[2]);
        return records[1];
      }));
  TRY(added.first.set_id(id));
  return cache_entry.pin(added.first);
}

}  // namespace stagehand
