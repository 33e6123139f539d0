#include "job/held_notes.hpp"

#include <unistd.h>

#include <algorithm>

#include "sys/fields.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kNotesDirectory = ".stagehand/held";

Result<std::string> note_path(const Workspace& workspace) {
  std::string home = workspace.context.environment.get("HOME");
  if (!home.starts_with('/')) home = TRY(account_of(geteuid())).home;
  return join_path(join_path(home, kNotesDirectory), workspace.run_name());
}

}  // namespace

Result<> write_held_note(const Workspace& workspace, Seconds keep) {
  const Context& context = workspace.context;
  Fields fields;
  fields.add("job", context.job).add("node", context.node).add("origin", context.origin);
  fields.add("path", workspace.held_path());
  fields.add("account", context.environment.get("SLURM_JOB_ACCOUNT"));
  fields.add("partition", context.environment.get("SLURM_JOB_PARTITION"));
  fields.add_number("expires", wall_clock() + keep.count() * kNanosecondsASecond);
  const std::string path = TRY(note_path(workspace));
  return replace_file(TRY(Dir::make(std::string(parent_path(path)), 0700)),
                      std::string(base_name(path)), fields.encode() + "\n", 0600,
                      Durability::cached);
}

void remove_held_note(const Workspace& workspace) {
  if (const auto path = note_path(workspace)) unlink(path->c_str());
}

std::vector<HeldNote> read_held_notes(const std::string& home) {
  std::vector<HeldNote> notes;
  const auto directory = Dir::open(join_path(home, kNotesDirectory));
  if (!directory) return notes;
  for (const auto& name : directory->names().value_or(Strings{})) {
    const auto fields = Fields::decode(directory->read(name).value_or(""), name);
    if (!fields || name.starts_with('.')) continue;
    notes.push_back({directory->path_of(name), fields->get("job"), fields->get("node"),
                     fields->get("origin"), fields->get("path"), fields->get("account"),
                     fields->get("partition"), fields->number("expires")});
  }
  std::ranges::sort(notes, {}, &HeldNote::expires);
  return notes;
}

}  // namespace stagehand
