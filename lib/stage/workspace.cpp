#include "stage/workspace.hpp"

#include <unistd.h>

#include <array>

#include "sys/fields.hpp"
#include "sys/lock.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kContextName = "context";

std::string name_of(Mark mark) {
  constexpr std::array names{"staged",   "refused", "concluded",   "unmatched",
                             "released", "ended",   "undelivered", "saved"};
  return names.at(static_cast<size_t>(mark));
}

bool is_marked(const Run& run, Mark mark) {
  const auto work = Dir::open(run.path).and_then([](const Dir& d) { return d.child(kWorkName); });
  return work && work->contains(name_of(mark));
}

}  // namespace

Result<Workspace> Workspace::open(const std::string& path) {
  Workspace workspace;
  workspace.directory_ = TRY(Dir::open(path));
  return workspace;
}

Result<Workspace> Workspace::load(const std::string& path) {
  Workspace workspace = TRY(open(path));
  TRY(workspace.reload());
  return workspace;
}

Result<> Workspace::reload() {
  const Fields fields =
      TRY(Fields::decode(TRY(directory_.read(kContextName)), directory_.path_of(kContextName)));
  context = {.plan = TRY(decode_plan(fields.get("plan"))),
             .job = fields.get("job"),
             .node = fields.get("node"),
             .origin = fields.get("origin"),
             .scratch = fields.get("scratch"),
             .scratch_identity = fields.get("identity"),
             .started = fields.number("started"),
             .restarts = fields.number("restarts"),
             .umask = static_cast<mode_t>(fields.number("umask", 022)),
             .asked = fields.number("asked") != 0,
             .output = fields.get("output"),
             .slurm_files = fields.all("slurm_file"),
             .environment = Environment(fields.all("variable"))};
  if (!context.origin.starts_with('/') || !context.scratch.starts_with('/')) {
    return fail("{} is damaged: it lacks a directory", directory_.path_of(kContextName));
  }
  for (const auto& typed : fields.all("at_exit")) {
    for (auto& spec : TRY(parse_specs(typed, Direction::out))) {
      context.at_exit.push_back(std::move(spec));
    }
  }
  return {};
}

Result<> Workspace::save() const {
  Fields fields;
  fields.add("plan", TRY(encode_plan(context.plan))).add("job", context.job);
  fields.add("node", context.node).add("origin", context.origin).add("scratch", context.scratch);
  fields.add_number("started", context.started).add_number("umask", context.umask);
  fields.add("identity", context.scratch_identity).add_number("restarts", context.restarts);
  fields.add_number("asked", context.asked ? 1 : 0).add("output", context.output);
  fields.add_all("slurm_file", context.slurm_files);
  fields.add_all("variable", context.environment.assignments());
  for (const auto& spec : context.at_exit) fields.add("at_exit", spec.typed());
  return replace_file(directory_, kContextName, fields.encode() + "\n", 0600, Durability::cached);
}

Result<Fd> Workspace::lock(Waiting waiting) const { return lock_file(directory_, "lock", waiting); }

std::string Workspace::store() const {
  return std::string(parent_path(parent_path(directory_.path())));
}

std::string Workspace::run_name() const {
  return std::string(base_name(parent_path(directory_.path())));
}

std::string Workspace::token() const { return digest(run_name()).substr(4); }

bool Workspace::user_owns_scratch() const {
  return store() != join_path(parent_path(context.scratch), kStoreName);
}

std::string Workspace::held_path() const {
  return join_path(user_owns_scratch() ? directory_.path() : parent_path(directory_.path()),
                   kHeldName);
}

std::string Workspace::scratch() const {
  return is_directory(held_path()) ? held_path() : context.scratch;
}

bool Workspace::has_scratch() const {
  const std::string now = identity_of_directory(context.scratch);
  return is_directory(held_path()) ||
         (!now.empty() && (context.scratch_identity.empty() || now == context.scratch_identity));
}

std::string identity_of_directory(const std::string& path) {
  struct statx found{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &found) !=
          0 ||
      !S_ISDIR(found.stx_mode) || found.stx_uid != geteuid()) {
    return "";
  }
  return text("{}.{}.{}", found.stx_ino, found.stx_btime.tv_sec, found.stx_btime.tv_nsec);
}

bool Workspace::has(Mark mark) const { return directory_.contains(name_of(mark)); }

std::string Workspace::read(Mark mark) const { return directory_.read(name_of(mark)).value_or(""); }

Result<> Workspace::set(Mark mark, std::string_view contents) const {
  const Fd file = TRY(directory_.open_file(name_of(mark), O_WRONLY | O_CREAT | O_TRUNC, 0600));
  return write_all(file.get(), contents, directory_.path_of(name_of(mark)));
}

void Workspace::clear(Mark mark) const { best_effort(directory_.remove_file(name_of(mark))); }

Result<uint64_t> Workspace::count_ended() const {
  // The length is the count. Growing a hole takes no space, so this works on a full disk.
  const Fd file = TRY(lock_file(directory_, name_of(Mark::ended)));
  const uint64_t count = TRY(info_of(file.get(), directory_.path())).size + 1;
  if (ftruncate(file.get(), static_cast<off_t>(count)) != 0)
    return cannot("write", directory_.path());
  return count;
}

bool was_released(const Run& run) { return is_marked(run, Mark::released); }

bool has_started_work(const Run& run) {
  return is_marked(run, Mark::staged) || is_marked(run, Mark::refused);
}

}  // namespace stagehand
