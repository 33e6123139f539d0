#include "sys/process_table.hpp"

#include <charconv>
#include <map>

#include "sys/dir.hpp"

namespace stagehand {
namespace {

// A number from /proc/PID/stat, counted as proc(5) does.
int64_t stat_field(pid_t process, size_t field) {
  const std::string line = read_file(text("/proc/{}/stat", process)).value_or("");
  const Strings after_name = split(line.substr(line.rfind(')') + 1), " ");
  return field - 3 < after_name.size() ? to_integer(after_name[field - 3]).value_or(0) : 0;
}

}  // namespace

std::vector<pid_t> descendants_of(pid_t ancestor) {
  std::multimap<int64_t, pid_t> children;
  const auto names = names_in("/proc");
  for (const auto& name : names.value_or(Strings{})) {
    const auto process = static_cast<pid_t>(to_integer(name).value_or(0));
    if (process > 0) children.emplace(stat_field(process, 4), process);
  }
  std::vector<pid_t> found{ancestor};
  for (size_t i = 0; i < found.size(); ++i) {
    while (auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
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

}  // namespace stagehand
