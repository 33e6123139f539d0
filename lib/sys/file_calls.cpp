#include "sys/file_calls.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>

#include <array>
#include <climits>

#include "sys/dir.hpp"
#include "sys/path.hpp"
#include "sys/process_table.hpp"

namespace stagehand {
namespace {

// Where a system call has its arguments, counted from 0.
struct CallShape {
  int64_t number;
  FileCall::Kind kind;
  int descriptor;  // of the file, or of the directory that the name is in; -1 for the working one
  int name = -1;
  int flags = -1;  // of open
  int offset = -1;
};

constexpr auto kLookUp = FileCall::Kind::look_up;
constexpr auto kRead = FileCall::Kind::read;
constexpr auto kWrite = FileCall::Kind::write;
constexpr CallShape kCallShapes[] = {
    {SYS_openat, kLookUp, 0, 1, 2},  {SYS_newfstatat, kLookUp, 0, 1},
    {SYS_statx, kLookUp, 0, 1},      {SYS_faccessat, kLookUp, 0, 1},
    {SYS_readlinkat, kLookUp, 0, 1}, {SYS_getdents64, kLookUp, 0},
    {SYS_fstat, kLookUp, 0},         {SYS_read, kRead, 0},
    {SYS_readv, kRead, 0},           {SYS_pread64, kRead, 0, -1, -1, 3},
    {SYS_mkdirat, kWrite, 0, 1},     {SYS_unlinkat, kWrite, 0, 1},
    {SYS_renameat2, kWrite, 2, 3},
#ifdef __x86_64__
    {SYS_open, kLookUp, -1, 0, 1},   {SYS_stat, kLookUp, -1, 0},
    {SYS_lstat, kLookUp, -1, 0},     {SYS_access, kLookUp, -1, 0},
    {SYS_readlink, kLookUp, -1, 0},  {SYS_mkdir, kWrite, -1, 0},
    {SYS_unlink, kWrite, -1, 0},     {SYS_rename, kWrite, -1, 1},
#endif
};

std::string string_in(pid_t process, uint64_t address) {
  std::array<char, PATH_MAX + 1> bytes{};
  const iovec here{bytes.data(), PATH_MAX};
  const iovec there{reinterpret_cast<void*>(address), PATH_MAX};  // NOLINT(*-no-int-to-ptr)
  return process_vm_readv(process, &here, 1, &there, 1, 0) > 0 ? bytes.data() : "";
}

int64_t offset_of(const Dir& process, int descriptor) {
  const Strings words = split(process.read(text("fdinfo/{}", descriptor)).value_or(""), "\t\n");
  return words.size() > 1 ? to_integer(words[1]).value_or(0) : 0;
}

// From a line of /proc/PID/syscall.
std::optional<FileCall> call_in(const Dir& proc, pid_t process, const Strings& words) {
  const auto* shape =
      std::ranges::find(kCallShapes, to_integer(words[0]).value_or(-1), &CallShape::number);
  if (shape == std::end(kCallShapes) || words.size() < 7) return std::nullopt;
  const auto argument = [&](int index) { return strtoull(words[index + 1].c_str(), nullptr, 16); };
  const int descriptor =
      shape->descriptor < 0 ? AT_FDCWD : static_cast<int>(argument(shape->descriptor));
  const auto base = proc.read_link(descriptor == AT_FDCWD ? "cwd" : text("fd/{}", descriptor));
  if (!base || !base->starts_with('/')) return std::nullopt;
  FileCall call{shape->kind, *base, process};
  if (shape->name >= 0)
    call.path = tidy_path(join_path(*base, string_in(process, argument(shape->name))));
  if (shape->flags >= 0 && (argument(shape->flags) & O_ACCMODE) != O_RDONLY) call.kind = kWrite;
  if (call.kind == kRead) {
    call.offset = shape->offset >= 0 ? static_cast<int64_t>(argument(shape->offset))
                                     : offset_of(proc, descriptor);
  }
  return call;
}

// Where the kernel hides a thread's call, as Yama does for a process that is not our descendant,
// the file that was opened last stands for it.
std::optional<FileCall> likely_call(const Dir& proc, pid_t process) {
  std::optional<FileCall> call;
  for (const auto& number : proc.child("fd").and_then(&Dir::names).value_or(Strings{})) {
    const auto descriptor = static_cast<int>(to_integer(number).value_or(0));
    if (const auto path = proc.read_link("fd/" + number);
        descriptor > 2 && path && path->starts_with('/') && !path->starts_with("/dev/"))
      call = {kRead, *path, process, offset_of(proc, descriptor)};
  }
  return call;
}

}  // namespace

void add_activity_of(pid_t process, FileActivity& activity) {
  const auto proc = Dir::open(text("/proc/{}", process));
  if (!proc) return;
  bool is_busy = false;
  for (const auto& thread : proc->child("task").and_then(&Dir::names).value_or(Strings{})) {
    const Strings words = split(proc->read(text("task/{}/syscall", thread)).value_or(""), " \n");
    const std::string stat =
        words.empty() ? proc->read(text("task/{}/stat", thread)).value_or("") : "";
    const std::string state = stat.substr(stat.rfind(')') + 1, 2);
    const bool is_running = words.empty() ? state == " R" : words[0] == "running";
    const auto call = !words.empty()  ? call_in(*proc, process, words)
                      : state == " D" ? likely_call(*proc, process)
                                      : std::nullopt;
    const bool is_on_file = call && !call->path.starts_with("/dev/");
    if (is_on_file) activity.calls.push_back(*call);
    activity.running += is_running ? 1 : 0;
    is_busy = is_busy || is_running || is_on_file;
  }
  for (auto& path : is_busy ? files_written_by(process) : Strings{}) {
    if (path.starts_with('/')) activity.calls.push_back({kWrite, std::move(path), process});
  }
}

}  // namespace stagehand
