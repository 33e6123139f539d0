// stagehand cache list and drop: the caller's cached data, environments and inputs on this node.
#include <algorithm>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/this_node.hpp"
#include "stage/in/cached_path.hpp"
#include "stage/in/locked_cache_entry.hpp"
#include "store/cache_entry.hpp"
#include "store/cache_index.hpp"
#include "store/stores.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand::cli {

namespace {

struct OwnEntry {
  CachedEntry entry;
  Dir directory;
  std::string source;  // its key, if it is from a release that did not note that
};

Result<std::vector<OwnEntry>> own_entries(const Call& call) {
  const Config config = TRY(call.config());
  Strings stores{own_store()};
  for (const auto& node : names_of_this_node()) {
    for (auto& store : stores_of(config, node)) add_once(stores, std::move(store));
  }
  std::vector<OwnEntry> all;
  for (const auto& store : stores) {
    for (auto& entry : cached_entries(store, std::to_string(geteuid()))) {
      Dir directory = TRY(Dir::open(join_path(own_cache(store), entry.key)));
      std::string source = directory.read(kLabelName).value_or("");
      if (source.empty()) source = entry.key;
      all.push_back({std::move(entry), std::move(directory), std::move(source)});
    }
  }
  return all;
}

std::string kind_of(const CachedEntry& entry, const std::string& source) {
  for (const auto kind : {CachedPath::Kind::data, CachedPath::Kind::environment}) {
    if (entry.key == cache_key(kind, source)) return to_field(kind);
  }
  return "input";
}

Result<int> list(const Call& call) {
  Json entries = Json::array();
  for (const auto& [entry, directory, source] : TRY(own_entries(call))) {
    const Seconds idle(entry.used == 0 ? 0 : (wall_clock() - entry.used) / kNanosecondsASecond);
    const bool is_used = !pinned_versions(entry.store, directory).empty();
    if (entries.empty() && !call.has("json"))
      print_line(text("{:<11} {:<12} {:<12} {}", "SIZE", "LAST USED", "KIND", "SOURCE"));
    if (!call.has("json"))
      print_line(text("{:<11} {:<12} {:<12} {}", format_size(entry.bytes),
                      is_used ? "now" : format_time(idle) + " ago", kind_of(entry, source),
                      source));
    entries.push_back({{"source", source},
                       {"kind", kind_of(entry, source)},
                       {"bytes", entry.bytes},
                       {"idle_seconds", idle.count()},
                       {"in_use", is_used}});
  }
  if (call.has("json")) print_json({{"entries", entries}});
  if (!call.has("json") && entries.empty())
    print_line(text("You have nothing cached on {}.", node_name(Environment::of_process())));
  return kSuccess;
}

Result<int> drop(const Call& call) {
  const std::string typed = call.get("SOURCE");
  const std::string path = normal_path(join_path(TRY(working_directory()), typed));
  uint64_t bytes = 0;
  int64_t count = 0;
  for (const auto& [entry, directory, source] : TRY(own_entries(call))) {
    if (!has({typed, path, resolved_path(path)}, source)) continue;
    const auto lock = lock_cache_entry(directory, Waiting::give_up);
    if (!lock || !pinned_versions(entry.store, directory).empty())
      return fail("a job is using {}; drop it when that has ended", source);
    TRY(remove_tree(TRY(Dir::open(own_cache(entry.store))), entry.key));
    bytes += entry.bytes;
    ++count;
  }
  if (count == 0)
    return fail("{} is not in your cache on {}; see 'stagehand cache list'", excerpt(typed),
                node_name(Environment::of_process()));
  if (call.has("json")) print_json({{"entries", count}, {"bytes", bytes}});
  if (!call.has("json")) print_line(text("Dropped {}.", format_size(bytes)));
  return kSuccess;
}

}  // namespace

Subcommand cache_list_command() {
  return {"cache list",
          "List your cached data, environments and inputs on this node",
          "  srun --nodelist=gpu07 stagehand cache list",
          {json_flag()},
          list};
}

Subcommand cache_drop_command() {
  return {"cache drop",
          "Remove one of your entries from this node's cache",
          "  srun --nodelist=gpu07 stagehand cache drop /projects/lab/images",
          {{Parameter::Kind::operand, "SOURCE", "As 'cache list' shows it"}, json_flag()},
          drop};
}

}  // namespace stagehand::cli
