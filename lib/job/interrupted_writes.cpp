#include "job/interrupted_writes.hpp"

#include <unistd.h>

#include "stage/records.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process_table.hpp"

namespace stagehand {

void InterruptedWrites::find() {
  const std::string scratch = workspace_.scratch();
  Index index(index_path(workspace_));
  if (workspace_.context.layout.is_in_place()) best_effort(index.load());
  for (const pid_t process : descendants_of(getpid())) {
    for (const auto& path : files_written_by(process)) {
      const auto name = path_below(workspace_.known_as(), path);
      if (name && !index.find(*name).has(IndexEntry::kPassthrough) &&
          is_regular_file(join_path(scratch, *name)))
        writers_.emplace(*name, name_of_process(process));
    }
  }
}

void InterruptedWrites::enter() const {
  const Layout& layout = workspace_.context.layout;
  FactSet events = write_events(workspace_);
  Strings told;
  for (const auto& [name, writer] : writers_) {
    if (const auto info = info_of(join_path(workspace_.scratch(), name)))
      events.add(fact::cut_off(name, *info));
    if (!layout.is_temporary(name.substr(0, name.find('/'))))
      told.push_back(text("{} (by {})", name, writer));
  }
  best_effort(events.flush());
  if (told.empty()) return;
  warn(
      text("the job ended while {}{} was still being written, and its writer was killed; end the "
           "script with 'wait' to let it finish",
           told[0], told.size() > 1 ? text(", among {} files,", told.size()) : ""));
}

}  // namespace stagehand
