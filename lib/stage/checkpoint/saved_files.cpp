#include "stage/checkpoint/saved_files.hpp"

#include <unistd.h>

#include <set>

#include "plan/placeholders.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "sync/name_lock.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr size_t kLongestRecord = 1U << 30U;
constexpr int kMostOthersRead = 64;

struct Saved {
  std::string by;  // JOBID.RESTARTS
  int64_t started = 0;
  Strings checkpoints{};
  Strings saved_files{};

  static void members(auto& self, auto each) {
    each("by", self.by);
    each("started", self.started);
    each("checkpoint", self.checkpoints);
    each("name", self.saved_files);
  }
};

std::string run_of(const Context& context) { return text("{}.{}", context.job, context.restarts); }

std::string record_name(const Context& context) {
  std::set<std::string> patterns;
  for (const auto& pattern : context.plan.checkpoints)
    patterns.insert(fill_placeholders(pattern, context.environment).value_or(pattern));
  return text("{}{}", kSavedPrefix,
              digest(text("{}/{}", geteuid(), join({patterns.begin(), patterns.end()}, ","))));
}

// In a shared directory, someone else's record must not choose this job's inputs.
Result<std::optional<Saved>> read_record(const Dir& origin, const std::string& name) {
  const auto info = TRY(if_present(origin.fresh_info(name)));
  if (!info || info->owner != geteuid()) return std::nullopt;
  const auto saved =
      decode_record<Saved>(TRY(origin.read(name, kLongestRecord)), origin.path_of(name));
  if (saved) return *saved;
  return fail("{}; remove it, and name with --stage-in the files that the checkpoint needs",
              saved.error().message);
}

}  // namespace

Result<Strings> saved_files_of(const Workspace& workspace, const Strings& found) {
  const Dir origin = TRY(Dir::open(workspace.context.origin));
  if (const auto own = TRY(read_record(origin, record_name(workspace.context))))
    return own->saved_files;
  // The last job may have had other patterns for the same files.
  const auto is_found = [&](const std::string& name) {
    return std::ranges::any_of(
        found, [&](const std::string& match) { return path_below(match, name).has_value(); });
  };
  Strings all;
  for (int read = 0; const auto& name : origin.names().value_or(Strings{})) {
    if (!name.starts_with(kSavedPrefix) || ++read > kMostOthersRead) continue;
    const auto other = read_record(origin, name).value_or(std::nullopt);
    if (!other || !std::ranges::any_of(other->checkpoints, is_found)) continue;
    for (const Strings* names : {&other->checkpoints, &other->saved_files})
      all.insert(all.end(), names->begin(), names->end());
  }
  return all;
}

Result<> record_saved_files(const Workspace& workspace, const Index& index, bool has_checkpoint) {
  const Context& context = workspace.context;
  const Checkpoints patterns = TRY(Checkpoints::of(workspace));
  index.for_each("", [&](const IndexEntry& entry) {
    has_checkpoint =
        has_checkpoint || (entry.has(IndexEntry::kDisposable) && patterns.cover(entry.name));
  });
  if (!has_checkpoint) return {};
  const Dir origin = TRY(Dir::open(context.origin));
  const std::string name = record_name(context);
  const NameLock lock(origin, name, workspace.token());
  // Other nodes and array tasks add theirs too.
  const Saved before = TRY(read_record(origin, name)).value_or(Saved{});
  std::set<std::string> checkpoints(before.checkpoints.begin(), before.checkpoints.end());
  std::set<std::string> saved_files(before.saved_files.begin(), before.saved_files.end());
  index.for_each("", [&](const IndexEntry& entry) {
    if (!entry.path.empty()) return;
    auto& names = patterns.cover(entry.name) ? checkpoints : saved_files;
    if (entry == entry.forgotten()) names.erase(entry.name);
    if (entry.has(IndexEntry::kRestorable) && entry.landed.empty() && !entry.remote.is_directory())
      names.insert(entry.name);
  });
  if (saved_files.empty() && before.by.empty()) return {};
  const bool is_latest = context.started >= before.started;
  const std::string line = encode_record(Saved{is_latest ? run_of(context) : before.by,
                                               std::max(context.started, before.started),
                                               {checkpoints.begin(), checkpoints.end()},
                                               {saved_files.begin(), saved_files.end()}});
  if (line == encode_record(before)) return {};
  return replace_file(origin, name, line, 0600, Durability::synced, workspace.token());
}

bool was_continued(const Workspace& workspace) {
  const Context& context = workspace.context;
  const auto origin = Dir::open(context.origin);
  const auto saved =
      origin ? read_record(*origin, record_name(context)).value_or(std::nullopt) : std::nullopt;
  return saved && saved->by != run_of(context) && saved->started > context.started;
}

}  // namespace stagehand
