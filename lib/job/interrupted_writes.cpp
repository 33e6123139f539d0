#include "job/interrupted_writes.hpp"

#include <unistd.h>

#include "stage/manifest.hpp"
#include "stage/shown.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process_table.hpp"

namespace stagehand {

void InterruptedWrites::find() {
  const std::string scratch = workspace_.scratch();
  const Strings shown = workspace_.context.layout.is_in_place()
                            ? shown_names(workspace_).value_or(std::nullopt).value_or(Strings{})
                            : Strings{};
  for (const pid_t process : descendants_of(getpid())) {
    for (const auto& path : files_written_by(process)) {
      const auto name = path_below(workspace_.known_as(), path);
      if (name && !has(shown, *name) && is_regular_file(join_path(scratch, *name)))
        writers_.emplace(*name, name_of_process(process));
    }
  }
}

void InterruptedWrites::enter() const {
  const Layout& layout = workspace_.context.layout;
  Manifest manifest(workspace_.directory());
  Strings told;
  for (const auto& [name, writer] : writers_) {
    if (const auto info = info_of(join_path(workspace_.scratch(), name)))
      manifest.add(fact::cut_off(name, *info));
    if (!layout.is_temporary(name.substr(0, name.find('/'))))
      told.push_back(text("{} (by {})", name, writer));
  }
  best_effort(manifest.flush());
  if (told.empty()) return;
  warn(
      text("the job ended while {}{} was still being written, and its writer was killed; end the "
           "script with 'wait' to let it finish",
           told[0], told.size() > 1 ? text(", among {} files,", told.size()) : ""));
}

}  // namespace stagehand
