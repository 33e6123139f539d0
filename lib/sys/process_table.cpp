#include "sys/process_table.hpp"

#include <algorithm>
#include <charconv>
#include <map>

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

// A number from /proc/PID/stat, counted as proc(5) does.
int64_t stat_field(pid_t process, size_t field) {
  const std::string line = read_file(text("/proc/{}/stat", process)).value_or("");
  const Strings after_name = split(line.substr(line.rfind(')') + 1), " ");
  return field - 3 < after_name.size() ? to_integer(after_name[field - 3]).value_or(0) : 0;
}

}  // namespace

std::vector<pid_t> descendants_of(pid_t ancestor) { return descendants_of(std::vector{ancestor}); }

std::vector<pid_t> descendants_of(const std::vector<pid_t>& ancestors) {
  std::multimap<int64_t, pid_t> children;
  const auto names = names_in("/proc");
  for (const auto& name : names.value_or(Strings{})) {
    const auto process = static_cast<pid_t>(to_integer(name).value_or(0));
    if (process > 0) children.emplace(stat_field(process, 4), process);
  }
  std::vector<pid_t> found = ancestors;
  for (size_t i = 0; i < found.size(); ++i) {
    while (auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  found.erase(found.begin(), found.begin() + std::ssize(ancestors));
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
  return (static_cast<uint64_t>(stat_field(process, 9)) & forked_without_exec) == 0;
}

uint64_t peak_memory_of(pid_t process) {
  const std::string status = read_file(text("/proc/{}/status", process)).value_or("");
  return 1024 *
         std::max<int64_t>(0, number_after(status, "VmHWM:") - number_after(status, "RssFile:"));
}

// Slurm 26.05 names a job's by its SLUID, and earlier releases job_N. Each has its steps' in it.
Strings cgroups_of_job(std::string_view own) {
  const size_t step = own.rfind("/step_");
  Strings groups;
  for (; step != std::string_view::npos && step > 0 && own.size() >= step; own = parent_path(own))
    groups.emplace_back(own);
  return groups;
}

JobMemory job_memory() {
  JobMemory memory;
  for (const auto& line : split(read_file("/proc/self/cgroup").value_or(""), "\n")) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && !holds(line, ":memory:")) continue;
    for (const auto& group : cgroups_of_job(std::string_view(line).substr(line.find('/')))) {
      const auto file = [&](const char* unified, const char* old) {
        return "\n" + read_file(is_unified ? text("/sys/fs/cgroup{}/memory.{}", group, unified)
                                           : text("/sys/fs/cgroup/memory{}/memory.{}", group, old))
                          .value_or("");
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
