// stagehand usage: who has what on this node's disks. It changes nothing.
#include <unistd.h>

#include <map>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/this_node.hpp"
#include "store/cache_index.hpp"
#include "store/counters.hpp"
#include "store/receipts.hpp"
#include "store/reservation.hpp"
#include "store/run.hpp"
#include "store/settings.hpp"
#include "store/stores.hpp"
#include "sys/file_system.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {

namespace {

struct Holding {
  uint64_t bytes = 0;
  int64_t oldest = 0;  // seconds

  void add(uint64_t more, int64_t since) {
    bytes += more;
    if (since != 0) oldest = std::max(oldest, (wall_clock() - since) / kNanosecondsASecond);
  }
};

constexpr std::array<const char*, 3> kKinds{"scratch", "cache", "held"};
using Holdings = std::array<Holding, kKinds.size()>;

struct NodeUsage {
  std::map<std::string, Holdings> users;
  std::map<std::string, Counters> counters;  // by store
  ReceiptSums receipts;
  std::string root;  // the one that jobs get
  Strings broken;    // what is wrong with the roots that come before it
  FileSystem disk;
  uint64_t evictable = 0;
};

std::string user_name(uid_t user) {
  return account_of(user).value_or(Account{std::to_string(user), ""}).name;
}

// Root opens no path that a user has chosen, so for a scratch under $TMPDIR it takes the job's
// word.
void add_run(const Run& run, NodeUsage& usage) {
  const bool can_walk = run.scratch_owner() == ScratchOwner::root &&
                        (geteuid() == 0 || geteuid() == run.identity.user);
  Holdings& holdings = usage.users[user_name(run.identity.user)];
  const uint64_t records =
      disk_usage(run.path) + (geteuid() == 0 ? 0
                                             : disk_usage(join_path(run.path, kWorkName)) +
                                                   disk_usage(join_path(run.path, kHeldName)));
  if (run.is_held()) return holdings[2].add(records, run.held_since);
  holdings[0].add(can_walk ? records + disk_usage(beside_store(run.path, run.scratch))
                           : read_reservation(run.path).used,
                  run.created);
}

// A nameless file shows a disk that has failed since it was mounted, and leaves nothing behind.
Result<FileSystem> sound_disk(const Dir& root) {
  const FileSystem disk = TRY(file_system_of(root));
  if (disk.read_only) return cannot("write in", root.path(), EROFS);
  const auto file = root.open_file(".", O_TMPFILE | O_WRONLY, 0600);
  const int code = file ? 0 : file.error().code;
  if (code == EIO || code == EROFS || code == EUCLEAN) return cannot("write in", root.path(), code);
  return disk;
}

NodeUsage look_at_node(const Config& config, bool measures_runs) {
  NodeUsage usage;
  const Strings nodes = names_of_this_node();
  for (const auto& root : config.scratch.roots) {
    const auto directory =
        Dir::open(root == kTmpdirRoot ? default_temporary_root() : for_node(root, nodes[0]));
    const auto disk = directory.and_then(sound_disk);
    if (disk) {
      usage.root = directory->path();
      usage.disk = *disk;
      break;
    }
    // Not every node needs to have each root.
    if (disk.error().code != ENOENT) usage.broken.push_back(disk.error().message);
  }
  for (const auto& node : nodes) {
    for (const auto& store : stores_of(config, node)) {
      if (!usage.counters.emplace(store, read_counters(store)).second) continue;
      add_receipt_sums(store, usage.receipts);
      for (const auto& path : runs_in(store).value_or(Strings{})) {
        if (const auto run = Run::load(path); run && measures_runs) add_run(*run, usage);
      }
      for (const auto& entry :
           cached_entries(store, geteuid() == 0 ? "" : std::to_string(geteuid()))) {
        usage.users[user_name(to_integer(entry.user).value_or(-1))][1].add(entry.bytes, entry.used);
        if (path_below(usage.root, store)) usage.evictable += entry.bytes;
      }
    }
  }
  return usage;
}

std::string label(std::string_view name, const std::string& value) {
  return text("{}={}", name, Json(printable(value)).dump());
}

void print_metrics(const NodeUsage& usage) {
  std::string lines;
  const auto announce = [&](const std::string& name, const char* type, const std::string& help) {
    lines += text("# HELP stagehand_{0} {1}\n# TYPE stagehand_{0} {2}\n", name, help, type);
  };
  for (size_t kind = 0; kind < kKinds.size(); ++kind) {
    announce(text("{}_bytes", kKinds[kind]), "gauge",
             text("What a user has on this node as {}.", kKinds[kind]));
    for (const auto& [user, holdings] : usage.users)
      lines += text("stagehand_{}_bytes{{{}}} {}\n", kKinds[kind], label("user", user),
                    holdings[kind].bytes);
    announce(text("{}_age_seconds", kKinds[kind]), "gauge",
             "The age of a user's oldest data of this kind.");
    for (const auto& [user, holdings] : usage.users)
      lines += text("stagehand_{}_age_seconds{{{}}} {}\n", kKinds[kind], label("user", user),
                    holdings[kind].oldest);
  }
  announce("free_bytes", "gauge", "What is free in the scratch root.");
  lines += text("stagehand_free_bytes {}\n", usage.disk.free);
  for (const auto& [name, member] :
       std::initializer_list<std::pair<std::string, int64_t Counters::Way::*>>{
           {"transfers", &Counters::Way::transfers},
           {"transferred_files", &Counters::Way::files},
           {"transferred_bytes", &Counters::Way::bytes},
           {"transfer_failures", &Counters::Way::failures}}) {
    announce(name + "_total", "counter", "The total for the jobs that have ended on this node.");
    for (const auto& [store, counters] : usage.counters)
      lines += text(
          "stagehand_{0}_total{{{1},direction=\"in\"}} "
          "{2}\nstagehand_{0}_total{{{1},direction=\"out\"}} {3}\n",
          name, label("store", store), counters.in.*member, counters.out.*member);
  }
  for (const auto& [name, member] :
       std::initializer_list<std::pair<std::string, int64_t Counters::*>>{
           {"runs", &Counters::runs}, {"held_runs", &Counters::held}}) {
    announce(name + "_total", "counter", "The total for the jobs that have ended on this node.");
    for (const auto& [store, counters] : usage.counters)
      lines += text("stagehand_{}_total{{{}}} {}\n", name, label("store", store), counters.*member);
  }
  int64_t failed_starts = 0;
  for (const auto& [store, counters] : usage.counters)
    failed_starts += counters.failed_starts.value_or(0);
  announce("failed_starts_total", "counter",
           "How often a job got no scratch on this node, or could not be staged.");
  lines += text("stagehand_failed_starts_total {}\n", failed_starts);
  for (const auto& [metric, sums] : usage.receipts) {
    announce(metric + "_seconds_total", "counter",
             "The sum of the receipts of the jobs that have ended on this node.");
    for (const auto& [of, seconds] : sums) {
      lines +=
          text("stagehand_{}_seconds_total{{{}}} {}\n", metric,
               metric == kSlowReadMetric ? label("path", of)
                                         : label("user", user_name(to_integer(of).value_or(-1))),
               seconds);
    }
  }
  best_effort(write_all(STDOUT_FILENO, lines, "standard output"));
}

Json as_json(const NodeUsage& usage) {
  Json users = Json::array();
  for (const auto& [user, holdings] : usage.users) {
    Json& one = users.emplace_back(Json{{"user", user}});
    for (size_t kind = 0; kind < kKinds.size(); ++kind) {
      one[text("{}_bytes", kKinds[kind])] = holdings[kind].bytes;
      one[text("{}_age_seconds", kKinds[kind])] = holdings[kind].oldest;
    }
  }
  return {{"root", usage.root}, {"free_bytes", usage.disk.free}, {"users", users}};
}

void print_table(const NodeUsage& usage) {
  print_line(text("{:<14} {:<22} {:<22} {}", "USER", "SCRATCH (OLDEST)", "CACHE (IDLEST)",
                  "HELD (OLDEST)"));
  const auto cell = [](const Holding& holding) {
    return holding.bytes == 0
               ? "-"
               : text("{} ({})", format_size(holding.bytes), format_time(Seconds(holding.oldest)));
  };
  for (const auto& [user, holdings] : usage.users)
    print_line(text("{:<14} {:<22} {:<22} {}", user, cell(holdings[0]), cell(holdings[1]),
                    cell(holdings[2])));
  if (!usage.root.empty())
    print_line(text("{} has {} free, of {}.", usage.root, format_size(usage.disk.free),
                    format_size(usage.disk.capacity)));
}

Result<> check_health(const NodeUsage& usage, uint64_t least) {
  if (usage.root.empty()) return fail("no scratch root is usable on this node");
  if (!usage.broken.empty())
    return fail("a scratch root is broken, so jobs get {}: {}", usage.root, usage.broken[0]);
  if (usage.disk.out_of_inodes) return fail("{} has run out of inodes", usage.root);
  if (usage.disk.free + usage.evictable < least)
    return fail("{} has only {} free, with the cache counted as free", usage.root,
                format_size(usage.disk.free + usage.evictable));
  const std::string program = TRY(own_programs()).for_root;
  if (access(program.c_str(), X_OK) != 0) return cannot("run", program);
  return {};
}

Result<int> report_usage(const Call& call) {
  if (call.has("json") && call.has("prometheus"))
    return wrong_call("--json cannot be combined with --prometheus");
  const auto least = parse_size(has({"", "true"}, call.get("check")) ? "1G" : call.get("check"));
  if (!least) return wrong_call("--check: " + least.error().message);
  // Jobs go on with the last good settings, so a health check must not fail for a slip in the file.
  auto config = call.config();
  if (!config && geteuid() == 0)
    config =
        good_settings(call.config_path()).map([](const GoodSettings& good) { return good.config; });
  const bool only_checks = call.has("check") && !call.has("json") && !call.has("prometheus");
  const NodeUsage usage = look_at_node(TRY(std::move(config)), !only_checks);
  const auto health = call.has("check") ? check_health(usage, *least) : Result<>{};
  if (call.has("json")) {
    print_json(as_json(usage));
  } else if (call.has("prometheus")) {
    print_metrics(usage);
  } else if (!only_checks) {
    print_table(usage);
  }
  return health.map([] { return int{kSuccess}; });
}

}  // namespace

Subcommand usage_command() {
  using Kind = Parameter::Kind;
  return {"usage",
          "Show who has scratch, cached inputs and held results on this node",
          "  stagehand usage\n  stagehand usage --check=50G\n  stagehand usage --prometheus",
          {{Kind::optional_value, "check",
            "Fail unless jobs can get a scratch with this much room; default: 1G", "SIZE"},
           {Kind::flag, "prometheus", "Report in the format of node_exporter's text files"},
           json_flag()},
          report_usage};
}

}  // namespace stagehand::cli
