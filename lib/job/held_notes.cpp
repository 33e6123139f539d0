#include "job/held_notes.hpp"

#include <unistd.h>

#include <algorithm>

#include "config/config.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kNotesDirectory = ".stagehand/held";

constexpr const char* kNotedName = "noted";  // in work/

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
  return replace_file(TRY(Dir::make(std::string(parent_path(note.file)), 0700)),
                      std::string(base_name(note.file)), encode_record(note), 0600,
                      is_running ? Durability::cached : Durability::synced);
}

}  // namespace

std::string HeldNote::store() const {
  return path.substr(0, path.rfind(text("/{}/", base_name(file))));
}

Result<> write_held_note(const Workspace& workspace, Seconds keep, Hold hold) {
  const std::string name = workspace.context.environment.get("SLURM_JOB_NAME");
  return write_note(workspace, keep, std::nullopt, std::nullopt,
                    hold == Hold::undelivered ? std::optional(name) : std::nullopt);
}

Result<> write_running_note(const Workspace& workspace) {
  TRY(workspace.directory().make_link(kNotedName, "yes"));
  return write_note(workspace, ScratchSettings{}.least_hold(), std::nullopt, true);
}

bool has_running_note(const Workspace& workspace) {
  return workspace.directory().contains(kNotedName);
}

Result<> write_removal_note(const Workspace& workspace, const std::string& message) {
  return write_note(workspace, 0s, message);
}

void remove_held_note(const Workspace& workspace) {
  if (const auto path = note_path(workspace)) unlink(path->c_str());
}

std::vector<HeldNote> read_held_notes(const std::string& home) {
  std::vector<HeldNote> notes;
  const auto directory = Dir::open(join_path(home, kNotesDirectory));
  if (!directory) return notes;
  for (const auto& name : directory->names().value_or(Strings{})) {
    auto note = decode_record<HeldNote>(directory->read(name).value_or(""), name);
    if (!note || name.starts_with('.')) continue;
    note->file = directory->path_of(name);
    notes.push_back(std::move(*note));
  }
  std::ranges::sort(notes, {}, &HeldNote::expires);
  return notes;
}

}  // namespace stagehand
