// docs/architecture.md has the formats that are read here.
#include "stage/migration.hpp"

#include <cstring>
#include <map>

#include "stage/delivery_rule.hpp"
#include "stage/records.hpp"
#include "stage/selection.hpp"
#include "sync/scan.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr const char* kMigratedName = "migrated";  // has the length of the manifest by then
constexpr const char* kOldBaselines = "baselines";

struct Baseline {
  enum Kind : uint64_t { kWhole, kUntimed, kAppended, kAppending };
  uint64_t name, twin, inode, size, sum, offset, kind;
};

uint64_t baseline_key(std::string_view path) { return std::stoull(digest(path), nullptr, 16); }

struct OldRecords {
  FactSet manifest;
  std::map<uint64_t, std::pair<Baseline, Baseline>>
      baselines{};  // the latest, and the latest whole
  Destinations destinations;
};

Result<std::string> read_old(const Workspace& workspace, const char* name) {
  return TRY(if_present(workspace.directory().read(name, 4 * kGibibyte))).value_or("");
}

Result<std::optional<Fields>> read_old_line(const Workspace& workspace, const char* name) {
  const auto line = TRY(if_present(workspace.directory().read(name, kGibibyte)));
  return line ? std::optional(TRY(Fields::decode_line(*line, workspace.directory().path_of(name))))
              : std::nullopt;
}

// One pair of directories. An environment's records name each file by its remote path.
class Converter {
 public:
  Converter(const OldRecords& old, Index& index, std::string local, std::string remote,
            bool is_environment)
      : old_(old),
        index_(index),
        local_(std::move(local)),
        remote_(std::move(remote)),
        is_environment_(is_environment) {}

  Result<> run(const std::string& ledger, std::vector<Route> routes) {
    if (!TRY(if_present(info_of(index_.path())))) TRY(index_.create());
    TRY(index_.load());
    read_ledger(ledger);
    routes.push_back({local_, remote_});
    for (const auto& [key, entry] : entries_) {
      if (!key.second.empty() && TRY(look_at_local(join_path(local_, key.first))))
        routes.push_back({join_path(local_, key.first), remote_path_of(remote_, entry)});
    }
    Problems problems;
    const auto look = [&](const Found& found) {
      if (const auto done = convert(found); !done) problems.add(done.error());
      return found.info.is_directory() ? Choice::look_inside : Choice::leave;
    };
    problems.add(list_routes(routes, look, 1, Access::force).problems);
    return problems.result();
  }

  IndexEntry& entry(const std::string& name, const std::string& path = "") {
    return entries_.try_emplace({name, path}, IndexEntry{name, path}).first->second;
  }

  // What this release has sent meanwhile is known better.
  Result<> store() {
    for (const auto& [key, entry] : entries_) {
      const IndexEntry known = index_.find(key.first, key.second);
      // An environment's files get their entries from its lower layer, unless they have been sent.
      if (entry == entry.forgotten() && (is_environment_ || !gone_.contains(key.first))) continue;
      if (known.round <= entry.round || !known.local.exists()) index_.put(entry);
    }
    return index_.flush(Durability::synced);
  }

 private:
  void read_ledger(const std::string& lines) {
    enum Role : uint8_t { kResult, kProvisional, kCheckpoint, kGone };
    for (const auto& line : split(lines.substr(0, lines.rfind('\n') + 1), "\n")) {
      const Fields fields = Fields::decode(line, "").value_or(Fields{});
      // A line without its end was cut short, unless it is version 1's name and path.
      if (!fields.find("end") && (fields.in_order().size() != 2 || !fields.find("path"))) continue;
      const std::string subject = fields.get("name");
      const auto name =
          is_environment_ ? path_below(remote_, subject) : std::optional<std::string_view>(subject);
      if (!name) continue;
      const std::string own(*name);
      const std::string path = fields.find("path").value_or(join_path(remote_, own));
      const bool is_beside = path.starts_with(join_path(remote_, own) + ".");
      IndexEntry& placed =
          entry(own, is_beside ? "" : path_in_index(remote_, own, normal_path(path)));
      const int64_t first_round =
          placed.local.exists() ? placed.first_round : fields.number("round");
      placed = placed.forgotten();
      if (fields.number("role") == kGone) {
        gone_.insert(own);
        continue;
      }
      const auto mode = static_cast<uint16_t>(fields.number("mode"));
      placed.local = {.mode = mode == 0 ? uint16_t{S_IFREG} : mode};
      placed.remote = {static_cast<uint64_t>(fields.number("size")), fields.number("modified"),
                       fields.number("changed"), 0, placed.local.mode};
      placed.flags = IndexEntry::kRestorable;
      placed.set(IndexEntry::kDisposable, fields.number("role") != kResult)
          .set(IndexEntry::kBeside, is_beside);
      if (is_beside) placed.landed = path_in_index(remote_, "", path);
      placed.round = fields.number("round");
      placed.first_round = first_round;
      inodes_[own] = fields.number("inode");
    }
  }

  Result<> convert(const Found& found) {
    const std::string name(path_below(local_, found.source).value_or(""));
    const FileInfo& info = found.info;
    const std::string& to = found.destination;
    const std::string& subject = is_environment_ ? to : name;
    const auto knows = [&](const FactHash& hash) { return old_.manifest.knows(hash.fact()); };
    const auto about = [&](char kind) { return FactHash(kind).name(subject); };
    IndexEntry& now = entry(name, path_in_index(remote_, name, normal_path(to)));
    const bool is_rescued =
        knows(info.is_directory() ? about('D').name("") : about('d').stamp(info).name(""));
    if (is_rescued)
      entry(name, kNoSource) = {
          .name = name, .path = kNoSource, .local = Stamp::of(info), .flags = IndexEntry::kRescued};
    now.set(IndexEntry::kResumed, knows(about('R'))).set(IndexEntry::kImplied, knows(about('a')));
    now.set(IndexEntry::kSavedFile, knows(about('p'))).set(IndexEntry::kUnseen, knows(about('u')));

    if (info.is_directory()) {
      const bool is_input = now.path.empty() && knows(about('S'));
      const bool is_known = now.local.is_directory() ||
                            (!now.local.exists() && (is_input || knows(about('D').name(to))));
      if (!is_known) return {};
      const bool has_new_mode =
          now.local.exists()
              ? ((now.local.mode ^ info.mode) & 01777U) != 0
              : knows(about('M').number(~0ULL)) && !knows(about('M').number(info.mode & 01777U));
      now.local = Stamp::of(info);
      if (has_new_mode) now.local.mode ^= S_IWOTH;  // any other mode has the local one sent
      if (!now.remote.exists()) now.remote.mode = info.mode;
      now.set(IndexEntry::kInput, is_input);
      return {};
    }

    // A directory that moves away and back brings its files back with the times that they had.
    const bool is_displaced =
        inodes_.contains(name) && inodes_[name] != 0 && inodes_[name] != info.inode;
    const bool is_input = now.path.empty() && knows(about('s').stamp(info));
    const bool is_saved = knows(about('v').stamp(info).name(to));
    const bool is_sent = is_saved || knows(about('d').stamp(info).name(to));
    take_baseline(now, info, to);
    if ((is_input || is_sent) && !is_displaced) {
      const bool has_stamp = now.remote.modified != 0;
      now.set(IndexEntry::kSummed, now.has(IndexEntry::kSummed) && now.local.size == info.size);
      now.local = Stamp::of(info);
      now.set(IndexEntry::kInput, is_input).set(IndexEntry::kBackdated, is_saved);
      // A save may only have sampled a large file.
      if (is_saved && now.has(IndexEntry::kSummed)) now.set(IndexEntry::kRacy);
      if (!has_stamp) now.remote = {info.size, is_saved ? 0 : info.modified, 0, 0, info.mode};
      if (!is_input) now.round = std::max<int64_t>(now.round, 1);
      return {};
    }
    if (old_.destinations == Destinations::hang || !source_at(to).is_mounted() ||
        now.has(IndexEntry::kBeside | IndexEntry::kAppending))
      return {};
    const auto there = TRY(look_at_remote(to));
    if (!there || there->is_directory()) return {};
    const bool is_ours = knows(about('w').name(to).size_and_time(*there));
    if (is_ours) now.round = std::max<int64_t>(now.round, 1);
    if (is_ours || knows(FactHash('r').name(normal_path(to)).size_and_time(*there)) ||
        knows(about('h').size_and_time(*there))) {
      // With no time in the remote stamp, the contents are compared.
      now.remote = now.has(IndexEntry::kSummed) ? Stamp{.size = now.local.size, .mode = there->mode}
                                                : Stamp::of(*there);
      if (!now.local.exists()) now.local.mode = there->mode;
    }
    return {};
  }

  void take_baseline(IndexEntry& now, const FileInfo& info, const std::string& to) const {
    const auto found = old_.baselines.find(baseline_key(now.name));
    if (is_environment_ || found == old_.baselines.end() || !info.is_regular()) return;
    const auto& [latest, whole] = found->second;
    if (latest.twin != baseline_key(normal_path(to))) return;
    const bool is_same_file = latest.inode == 0 || latest.inode == info.inode;
    now.local = {
        .size = latest.size,
        .identity = is_same_file ? Stamp::identity_of(info) : 0,
        .mode = now.remote.exists() && now.remote.mode != S_IFREG ? now.remote.mode : info.mode};
    now.sum = latest.sum;
    now.common_size = whole.size;
    now.common_sum = whole.sum;
    // Format 2 merged equal additions too.
    now.set(IndexEntry::kSummed | IndexEntry::kAppendOnly)
        .set(IndexEntry::kRacy, latest.kind == Baseline::kUntimed)
        .set(IndexEntry::kShared, latest.kind >= Baseline::kAppended);
    const bool is_unmade = latest.inode == 0 && latest.size == 0;
    if (!now.remote.exists() && !is_unmade) now.remote = {.size = latest.size, .mode = info.mode};
    if (latest.kind != Baseline::kAppending) return;
    now.remote = {.size = latest.offset, .mode = info.mode};
    now.next_size = info.size - std::min(info.size, latest.size);
    now.set(IndexEntry::kAppending);
  }

  const OldRecords& old_;
  Index& index_;
  std::string local_;
  std::string remote_;
  bool is_environment_;
  std::map<std::pair<std::string, std::string>, IndexEntry> entries_;
  std::map<std::string, uint64_t> inodes_;
  std::set<std::string> gone_;
};

Result<> convert_scratch(const Workspace& workspace, const OldRecords& old) {
  const Context& context = workspace.context;
  const Places places = places_of(workspace, context.environment);
  const DeliveryRule rule = final_rule(context);
  std::vector<Route> routes;
  for (const auto* specs : {&rule.specs, &rule.put}) {
    for (const auto& spec : *specs) {
      if (spec.destination.empty() || spec.has_flag("pack")) continue;
      for (auto& route : routes_for(spec, Direction::out, places, 0).value_or(std::vector<Route>{}))
        routes.push_back(std::move(route));
    }
  }
  Index index(index_path(workspace));
  Converter converter(old, index, places.scratch, places.origin, false);
  TRY(converter.run(TRY(read_old(workspace, "returned")), std::move(routes)));
  if (old.manifest.knows(FactHash('P').fact()))
    converter.entry("", kIntentPath).set(IndexEntry::kDisposable);
  if (const auto missing = TRY(read_old_line(workspace, "missing"))) {
    converter.entry("").set(IndexEntry::kFinal);
    for (const auto& name : missing->all("name")) converter.entry(name).set(IndexEntry::kDeleted);
  }
  const Fields shown = TRY(read_old_line(workspace, "shown")).value_or(Fields{});
  const Strings inodes = shown.all("inode");
  const auto look = [&](const Found& found) {
    const auto place =
        std::ranges::find(inodes, std::to_string(static_cast<int64_t>(found.info.inode)));
    if (place != inodes.end()) {
      IndexEntry& entry = converter.entry(shown.all("name").at(place - inodes.begin()));
      entry = {.name = entry.name,
               .local = Stamp::of(found.info),
               .remote = {.mode = found.info.mode},
               .flags = IndexEntry::kPassthrough | IndexEntry::kInput};
    }
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  if (inodes.size() != shown.all("name").size())
    return fail("{} is damaged", workspace.directory().path_of("shown"));
  if (!inodes.empty()) list_routes({{places.scratch, "/"}}, look, 1);
  return converter.store();
}

}  // namespace

Result<> migrate_records(const Workspace& workspace, Destinations destinations) {
  if (workspace.context.format) return {};
  const Dir& work = workspace.directory();
  const std::string manifest = TRY(read_old(workspace, kManifestName));
  const std::string length = text("{}\n", manifest.size());
  if (work.read(kMigratedName) == length) return {};
  if (const uint64_t least = read_run_state(workspace.run()).value_or(RunState{}).manifest;
      manifest.size() < least || (least > 0 && manifest[0] == 0))
    return fail("{} is damaged: it is cut short", work.path_of(kManifestName));

  OldRecords old{.manifest = {work, kManifestName}, .destinations = destinations};
  TRY(old.manifest.load());
  const std::string baselines = TRY(read_old(workspace, kOldBaselines));
  for (size_t at = 0; at + sizeof(Baseline) <= baselines.size(); at += sizeof(Baseline)) {
    Baseline one{};
    memcpy(&one, &baselines[at], sizeof one);
    auto& [latest, whole] = old.baselines[one.name];
    latest = one;
    if (one.kind <= Baseline::kUntimed) whole = one;
  }
  if (TRY(workspace.has_scratch())) TRY(convert_scratch(workspace, old));
  for (size_t place = 0; const auto& environment : workspace.context.layout.cached) {
    Index index(index_path(workspace, place));
    Converter converter(old, index, join_path(workspace.overlay_path(place++), "upper"),
                        environment.path, true);
    TRY(converter.run(TRY(read_old(workspace, "installed")), {}));
    TRY(converter.store());
  }
  FactSet events = write_events(workspace);
  events.add_all(manifest);
  TRY(events.flush());
  if (destinations == Destinations::hang) return {};
  // The baselines would be out of date after the next append, and have it repeated.
  best_effort(work.remove_file(kOldBaselines));
  return replace_file(work, kMigratedName, length, 0600, Durability::synced);
}

}  // namespace stagehand
