#include "stage/checkpoint/resume.hpp"

#include <unistd.h>

#include <map>

#include "stage/delivery_rule.hpp"
#include "stage/migration.hpp"
#include "stage/records.hpp"
#include "sync/name_lock.hpp"
#include "sync/scan.hpp"
#include "sys/fields.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kRequeueName = "requeue";        // in work/, once that is known
constexpr const char* kPublishingName = "publishing";  // in work/, until the list is whole
constexpr size_t kLongestList = 1U << 30U;

// A line of Fields with the run's number, then one for each file.
struct List {
  int64_t restarts = -1;
  std::map<std::string, std::string> paths;  // by name in scratch

  Result<> read(std::string_view lines, std::string_view what) {
    lines = lines.substr(0, lines.rfind('\n') + 1);  // a kill may have cut the last one short
    for (const auto& line : split(lines, "\n")) {
      const Fields fields = TRY(Fields::decode(line, what));
      restarts = fields.number("restarts", restarts);
      if (const auto name = fields.find("name")) paths[*name] = fields.get("path");
    }
    return {};
  }
};

std::string line_for(std::string_view name, std::string_view path) {
  return Fields().add("name", std::string(name)).add("path", std::string(path)).encode() + "\n";
}

std::string list_path(const Context& context) {
  return join_path(context.origin, resume_list_name(context));
}

Result<List> read_list(const Context& context) {
  List list;
  const std::string path = list_path(context);
  const auto info = TRY(if_present(info_of(path, Links::keep)));
  // In a shared directory, someone else's list must not choose this job's inputs.
  if (!info || info->owner != geteuid()) return list;
  TRY(list.read(TRY(read_file(path, kLongestList)), path));
  return list;
}

int64_t restarts_in_list(const Context& context) {
  const auto file = open_file(list_path(context), O_RDONLY | O_NONBLOCK);
  std::string start(64, '\0');
  List list;
  if (file && read(file->get(), start.data(), start.size()) > 0) best_effort(list.read(start, ""));
  return list.restarts;
}

// The latest entry of each file that has been delivered or restored, or has been removed since.
using Restorable = std::map<std::string, IndexEntry>;
Result<Restorable> restorable_files(const Workspace& workspace) {
  Index index(index_path(workspace));
  TRY(load_index(workspace, index));
  Restorable files;
  index.for_each("", [&](const IndexEntry& entry) {
    const bool is_listed = entry.has(IndexEntry::kRestorable) && !entry.remote.is_directory() &&
                           source_at(entry.path).is_mounted();
    if (!is_listed && entry != entry.forgotten()) return;
    IndexEntry& latest = files.try_emplace(entry.name, entry).first->second;
    if (is_listed && entry.round >= latest.round) latest = entry;
  });
  return files;
}

Result<> write_list(const Workspace& workspace) {
  const Context& context = workspace.context;
  const Dir origin = TRY(Dir::open(context.origin));

  const NameLock lock(origin, resume_list_name(context), workspace.token());
  List list = TRY(read_list(context));
  if (is_superseded(context)) return {};
  if (list.restarts != context.restarts) list.paths.clear();  // what still counts is in the index
  // In place, a later run copies everything anyway.
  for (const auto& [name, entry] :
       context.layout.is_in_place() ? Restorable{} : TRY(restorable_files(workspace))) {
    const std::string path = remote_path_of(context.origin, entry);
    if (entry.has(IndexEntry::kRestorable)) {
      list.paths[name] = path;
    } else if (!context.nodes ||
               !fresh_info_of(path, Links::keep)) {  // another node may have made it anew
      list.paths.erase(name);
    }
  }
  std::string lines = Fields().add_number("restarts", context.restarts).encode() + "\n";
  for (const auto& [name, path] : list.paths) lines += line_for(name, path);
  if (!lock.is_held()) return fail("the job's other nodes kept {} locked", list_path(context));
  return replace_file(origin, resume_list_name(context), lines, 0600, Durability::synced,
                      workspace.token());
}

}  // namespace

std::string resume_list_name(const Context& context) { return ".stagehand-" + context.job; }

Result<std::vector<Route>> routes_to_resume(const Workspace& workspace) {
  std::vector<Route> routes;
  if (workspace.context.restarts == 0) return routes;

  for (const auto& [name, path] : TRY(read_list(workspace.context)).paths) {
    if (leaves_directory(name) || !TRY(look_at_remote(path))) continue;
    routes.push_back({path, join_path(workspace.scratch(), name)});
  }

  return routes;
}

Result<> publish_resume_list(const Workspace& workspace) {
  const Context& context = workspace.context;
  const Plan& plan = context.plan;
  if (plan.has_view() && plan.checkpoints.empty() && (plan.in_place || final_rule(context).empty()))
    return {};
  best_effort(workspace.directory().make_link(kPublishingName, "yes"));
  TRY(write_list(workspace));
  return workspace.directory().remove_file(kPublishingName);
}

void drop_stale_resume_list(const Context& context) {
  if (restarts_in_list(context) >= context.restarts) unlink(list_path(context).c_str());
}

void settle_resume_list(const Workspace& workspace, WillRequeue will_requeue) {
  const Context& context = workspace.context;
  const Dir& work = workspace.directory();
  if (will_requeue == WillRequeue::no && work.contains(kRequeueName))
    will_requeue = WillRequeue::unknown;
  if (will_requeue == WillRequeue::yes) best_effort(work.make_link(kRequeueName, "yes"));
  // This clears what a try that was killed has left in the origin.
  if (work.contains(kPublishingName)) best_effort(publish_resume_list(workspace));
  // A job with nothing to get back leaves no list.
  if (will_requeue == WillRequeue::yes ? restorable_files(workspace) == Restorable{}
                                       : !is_regular_file(list_path(context)))
    return;
  if (will_requeue != WillRequeue::no) return best_effort(publish_resume_list(workspace));
  if (!is_superseded(context)) unlink(list_path(context).c_str());
}

bool is_superseded(const Context& context) {
  return restarts_in_list(context) > context.restarts &&
         info_of(list_path(context)).value_or(FileInfo{}).changed > context.started;
}

}  // namespace stagehand
