#include "job/held_notes.hpp"

#include <unistd.h>

#include <algorithm>

#include "config/config.hpp"
#include "plan/glob.hpp"
#include "slurm/slurm_files.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kNotesDirectory = ".stagehand/held";

constexpr std::string_view kMarkPrefix = ".stagehand-tmp-held-";  // then DIGEST.RUN

// Links in work/.
constexpr const char* kNotedName = "noted";           // the job has had a note from its start
constexpr const char* kNotedHoldName = "noted-hold";  // to the kind of hold that the note has
constexpr const char* kMarkedName = "marked";         // the origin may have a mark

std::string job_name(const Workspace& workspace) {
  return workspace.context.environment.get("SLURM_JOB_NAME");
}

// All is in the name, so a mark takes no block of a full quota.
void set_mark(const Workspace& workspace, bool is_marked) {
  const Dir& work = workspace.directory();
  if (is_marked) best_effort(work.make_link(kMarkedName, "yes"));
  if (workspace.context.origin.empty() || !work.contains(kMarkedName)) return;
  const std::string mark = text("{}/{}{}.{}", workspace.context.origin, kMarkPrefix,
                                digest(job_name(workspace)), workspace.run_name());
  if (is_marked) best_effort(open_file(mark, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600));
  if (!is_marked) unlink(mark.c_str());
}

Result<std::string> note_path(const Workspace& workspace) {
  return join_path(join_path(TRY(home_in(workspace.context.environment)), kNotesDirectory),
                   workspace.run_name());
}

Result<> write_note(const Workspace& workspace, Seconds keep, std::optional<std::string> removal,
                    std::optional<bool> is_running = {},
                    std::optional<std::string> undelivered = {}) {
  const Context& context = workspace.context;
  const HeldNote note{
      TRY(note_path(workspace)),
      context.job,
      context.node,
      context.origin,
      workspace.held_results(),
      context.environment.get("SLURM_JOB_ACCOUNT"),
      context.environment.get("SLURM_JOB_PARTITION"),
      wall_clock() + std::min<Seconds>(keep, kForever).count() * kNanosecondsASecond,
      std::move(removal),
      is_running,
      std::move(undelivered)};
  const Dir notes = TRY(Dir::make(std::string(parent_path(note.file)), 0700));
  const std::string name(base_name(note.file));
  if (is_running) return replace_file(notes, name, encode_record(note), 0600, Durability::cached);
  // The quota that stopped the results may stop a new file, but the job's first note has its block.
  if (replace_file(notes, name, encode_record(note), 0600, Durability::synced)) return {};
  return rewrite_line(notes, name, encode_record(note), 0600, Durability::synced);
}

}  // namespace

std::string HeldNote::store() const {
  return path.substr(0, path.rfind(text("/{}/", base_name(file))));
}

Result<> write_held_note(const Workspace& workspace, Seconds keep, Hold hold) {
  const Dir& work = workspace.directory();
  const bool is_undelivered = hold == Hold::undelivered;
  const std::string kind = is_undelivered ? "undelivered" : "unlisted";
  if (work.read_link(kNotedHoldName).value_or("") == kind) return {};
  best_effort(work.remove_file(kNotedHoldName));
  auto written = write_note(workspace, keep, std::nullopt, std::nullopt,
                            is_undelivered ? std::optional(job_name(workspace)) : std::nullopt);
  if (written) best_effort(work.make_link(kNotedHoldName, kind));
  set_mark(workspace, is_undelivered && !written);
  return written;
}

Result<> write_running_note(const Workspace& workspace) {
  TRY(workspace.directory().make_link(kNotedName, "yes"));
  return write_note(workspace, ScratchSettings{}.least_hold(), std::nullopt, true);
}

bool has_running_note(const Workspace& workspace) {
  return workspace.directory().contains(kNotedName);
}

Result<> write_removal_note(const Workspace& workspace, const std::string& message) {
  auto written = write_note(workspace, 0s, message);
  set_mark(workspace, false);
  return written;
}

void remove_held_note(const Workspace& workspace) {
  if (const auto path = note_path(workspace)) unlink(path->c_str());
  set_mark(workspace, false);
}

std::vector<HeldNote> read_held_notes(const std::string& home, const Strings& jobs) {
  std::vector<HeldNote> notes;
  const auto directory = Dir::open(join_path(home, kNotesDirectory));
  if (!directory) return notes;
  for (const auto& name : directory->names().value_or(Strings{})) {
    if (!jobs.empty() && !has(jobs, name.substr(0, name.find('.')))) continue;
    auto note = decode_record<HeldNote>(directory->read(name).value_or(""), name);
    if (!note || name.starts_with('.')) continue;
    note->file = directory->path_of(name);
    notes.push_back(std::move(*note));
  }
  std::ranges::sort(notes, {}, &HeldNote::expires);
  return notes;
}

std::vector<HeldMark> read_held_marks(const std::string& origin) {
  std::vector<HeldMark> marks;
  for (const auto& path : matching_files(text("{}/{}*.*", escape_pattern(origin), kMarkPrefix))) {
    const std::string_view name = base_name(path).substr(kMarkPrefix.size());
    const size_t dot = name.find('.');
    if (const auto run = RunName::of(name.substr(dot + 1)))
      marks.push_back({path, *run, std::string(name.substr(0, dot))});
  }
  return marks;
}

}  // namespace stagehand
