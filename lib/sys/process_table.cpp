#include "sys/process_table.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// From lines of "KEY NUMBER".
int64_t number_after(const std::string& contents, std::string_view key) {
  const size_t at = contents.find(text("\n{}", key));
  const Strings words = at == std::string::npos
                            ? Strings{}
                            : split(std::string_view(contents).substr(at, 64), " \t\n");
  return words.size() > 1 ? to_integer(words[1]).value_or(0) : 0;
}

// The sum of those numbers in /proc/PID/stat, counted as proc(5) does.
int64_t stat_fields(pid_t process, size_t first, size_t last) {
  const std::string line = read_file(text("/proc/{}/stat", process)).value_or("");
  const Strings after_name = split(std::string_view(line).substr(line.rfind(')') + 1, 250), " ");
  int64_t sum = 0;
  for (size_t field = first; field <= last && field - 3 < after_name.size(); ++field)
    sum += to_integer(after_name[field - 3]).value_or(0);
  return sum;
}

struct JobCgroups {
  bool is_unified = false;
  Strings directories{};  // from the caller's own up to the job's
};

// One for each hierarchy that may have the controller.
std::vector<JobCgroups> job_cgroups(const std::string& controller) {
  std::vector<JobCgroups> found;
  for (const auto& line : split(read_file("/proc/self/cgroup").value_or(""), "\n")) {
    const size_t path = line.find('/');
    JobCgroups groups{line.starts_with("0::")};
    if (!groups.is_unified && !has(split(line.substr(0, path), ":,"), controller)) continue;
    for (const auto& group : cgroups_of_job(std::string_view(line).substr(path)))
      groups.directories.push_back(
          text("/sys/fs/cgroup{}{}", groups.is_unified ? "" : "/" + controller, group));
    if (!groups.directories.empty()) found.push_back(std::move(groups));
  }
  return found;
}

}  // namespace

const std::set<pid_t>& ProcessTree::members(const std::vector<pid_t>& roots) {
  std::map<pid_t, pid_t> parents;
  std::multimap<pid_t, pid_t> children;
  for (const auto& name : names_in("/proc").value_or(Strings{})) {
    const auto process = static_cast<pid_t>(to_integer(name).value_or(0));
    if (process <= 0) continue;
    const auto known = parents_.find(process);
    parents[process] =
        known != parents_.end() ? known->second : static_cast<pid_t>(stat_fields(process, 4, 4));
    children.emplace(parents[process], process);
  }
  // The number of a parent that has ended may be given to another process.
  for (auto& [process, parent] : parents) parent = parents.contains(parent) ? parent : 0;
  parents_ = std::move(parents);
  std::erase_if(members_, [&](pid_t process) { return !parents_.contains(process); });
  members_.insert(roots.begin(), roots.end());
  for (std::vector<pid_t> due(members_.begin(), members_.end()); !due.empty();) {
    const auto [first, last] = children.equal_range(due.back());
    due.pop_back();
    for (auto child = first; child != last; ++child) {
      if (members_.insert(child->second).second) due.push_back(child->second);
    }
  }
  return members_;
}

std::set<pid_t> descendants_of(pid_t ancestor) {
  std::set<pid_t> found = ProcessTree().members({ancestor});
  found.erase(ancestor);
  return found;
}

Strings files_written_by(pid_t process) {
  Strings paths;
  const auto open = Dir::open(text("/proc/{}/fd", process));
  for (const auto& number : open ? open->names().value_or(Strings{}) : Strings{}) {
    // The link has the permissions of the descriptor.
    const auto path = open->read_link(number);
    if (path && (open->info(number).value_or(FileInfo{}).mode & S_IWUSR) != 0)
      add_once(paths, *path);
  }
  return paths;
}

std::string name_of_process(pid_t process) {
  return std::string(trim(read_file(text("/proc/{}/comm", process)).value_or("")));
}

bool catches_signal(pid_t process, int number) {
  constexpr std::string_view label = "SigCgt:\t";
  const std::string status = read_file(text("/proc/{}/status", process)).value_or("");
  const size_t at = status.find(label);
  if (at == std::string::npos) return false;
  uint64_t mask = 0;
  std::from_chars(&status[at + label.size()], status.data() + status.size(), mask, 16);
  return (mask >> static_cast<unsigned>(number - 1) & 1U) != 0;
}

bool has_started(pid_t process) {
  constexpr uint64_t forked_without_exec = 0x40;
  return (static_cast<uint64_t>(stat_fields(process, 9, 9)) & forked_without_exec) == 0;
}

ProcessUse use_of(pid_t process) {
  const std::string status = read_file(text("/proc/{}/status", process)).value_or("");
  const auto number = [&](const char* key) { return number_after(status, key); };
  return {1024 * static_cast<uint64_t>(std::max<int64_t>(0, number("VmHWM:") - number("RssFile:"))),
          1024 * static_cast<uint64_t>(number("VmExe:") + number("VmLib:")),
          static_cast<double>(stat_fields(process, 14, 17)) /
              static_cast<double>(sysconf(_SC_CLK_TCK))};
}

// Slurm 26.05 names a job's by its SLUID, and earlier releases job_N. Each has its steps' in it.
Strings cgroups_of_job(std::string_view own) {
  const size_t step = own.rfind("/step_");
  Strings groups;
  for (; step != std::string_view::npos && step > 0 && own.size() >= step; own = parent_path(own))
    groups.emplace_back(own);
  return groups;
}

std::optional<double> job_cpu_seconds() {
  for (const auto& [is_unified, directories] : job_cgroups("cpuacct")) {
    const auto used = read_file(directories.back() + (is_unified ? "/cpu.stat" : "/cpuacct.usage"));
    if (!used) continue;
    return is_unified ? static_cast<double>(number_after("\n" + *used, "usage_usec ")) / 1e6
                      : static_cast<double>(to_integer(trim(*used)).value_or(0)) / 1e9;
  }
  return std::nullopt;
}

JobMemory job_memory() {
  JobMemory memory;
  for (const auto& groups : job_cgroups("memory")) {
    const bool is_unified = groups.is_unified;
    for (const auto& directory : groups.directories) {
      const auto file = [&](const char* unified, const char* old) {
        return "\n" +
               read_file(text("{}/memory.{}", directory, is_unified ? unified : old)).value_or("");
      };
      const std::string figures = file("stat", "stat");
      memory.without_cache = number_after(figures, is_unified ? "anon " : "total_rss ") +
                             number_after(figures, is_unified ? "shmem " : "total_shmem ");
      memory.peak = to_integer(trim(file("peak", "max_usage_in_bytes"))).value_or(0);
      memory.ran_out =
          memory.ran_out || number_after(file("events", "oom_control"), "oom_kill ") > 0;
    }
  }
  return memory;
}

}  // namespace stagehand
