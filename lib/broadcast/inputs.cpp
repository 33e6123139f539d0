#include "broadcast/inputs.hpp"

#include "plan/placeholders.hpp"
#include "stage/records.hpp"
#include "stage/selection.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

constexpr size_t kLongestRecord = 1ULL << 32U;

Result<std::string> record_at(const std::string& path) {
  return TRY(if_present(read_file(path, kLongestRecord))).value_or("");
}

Result<ParcelContents> unpack_whole(const ParcelSource& source, const std::string& top,
                                    const Anchors& anchors, size_t records) {
  ParcelContents unpacked = TRY(unpack_parcel(source, top, anchors));
  if (unpacked.records.size() != records) return fail("the first node runs another stagehand");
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
  parcel.records.push_back(TRY(read_file(index_path(workspace), kLongestRecord)));
  return parcel;
}

Result<> unpack_staged(const Workspace& workspace, const ParcelSource& source) {
  const std::string scratch = workspace.scratch();
  const ParcelContents unpacked = TRY(unpack_whole(source, scratch, anchors_of(workspace), 1));
  TRY(replace_file(workspace.directory(), kIndexName, unpacked.records[0], 0600,
                   Durability::cached));
  Index index(index_path(workspace));
  TRY(index.load());
  // The files have other stamps on this node.
  for (const auto& name : unpacked.names) {
    const FileInfo info = TRY(info_of(join_path(scratch, name), Links::keep));
    std::vector<IndexEntry> entries = index.entries_of(name);
    std::erase_if(entries, [&](const IndexEntry& entry) {
      return !entry.has(IndexEntry::kInput) || !entry.local.has_kind_of(info);
    });
    if (entries.empty())
      entries.push_back({.name = name,
                         .path = info.is_directory() ? "" : kNoSource,
                         .flags = IndexEntry::kInput});
    for (auto& entry : entries) {
      if (entries.size() > 1 && !info.is_link() && !entry.local.has_size_and_time_of(info))
        continue;
      entry.local = Stamp::of(info);
      index.put(entry);
    }
  }
  return index.flush();
}

Result<Parcel> parcel_of_version(const CacheVersion& version) {
  const std::string label = TRY(record_at(join_path(parent_path(version.path), kLabelName)));
  const std::string manifest = TRY(record_at(join_path(version.path, kManifestName)));
  return Parcel{{label, encode_record(version.summary()), manifest},
                list_routes({{version.tree(), "/"}}, {}, 1)};
}

Result<bool> use_version(const Workspace& workspace, const std::string& key,
                         const std::string& id) {
  const LockedCacheEntry cache_entry = TRY(LockedCacheEntry::open(workspace, key));
  const auto version = cache_entry.current();
  if (!version || id.empty() || version->id() != id) return false;
  const Dir directory = TRY(Dir::open(version->path));
  FactSet known(directory, kManifestName);
  if (!known.load() || !version->if_intact(known)) return false;
  TRY(cache_entry.pin(*version));
  return true;
}

Result<> unpack_version(const Workspace& workspace, const std::string& key, const std::string& id,
                        const ParcelSource& source) {
  const LockedCacheEntry cache_entry = TRY(LockedCacheEntry::open(workspace, key));
  const auto added =
      TRY(cache_entry.add([&](const std::string& tree, FactSet& manifest) -> Result<CacheSummary> {
        const Strings records = TRY(unpack_whole(source, tree, {}, 3)).records;
        best_effort(cache_entry.set_label(records[0]));
        manifest.add_all(records[2]);
        return decode_record<CacheSummary>(records[1], "a summary");
      }));
  TRY(added.first.set_id(id));
  return cache_entry.pin(added.first);
}

}  // namespace stagehand
