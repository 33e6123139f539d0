#include "job/stumps.hpp"

#include <unistd.h>

#include "stage/manifest.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process_table.hpp"

namespace stagehand {

void Stumps::find() {
  const Layout& layout = workspace_.context.layout;
  for (const pid_t process : descendants_of(getpid())) {
    for (const auto& path : files_written_by(process)) {
      const auto name = path_below(layout.scratch, path);
      if (name && is_regular_file(path)) writers_.emplace(*name, name_of_process(process));
    }
  }
}

void Stumps::enter() const {
  const Layout& layout = workspace_.context.layout;
  Manifest manifest(workspace_.directory());
  Strings told;
  for (const auto& [name, writer] : writers_) {
    if (const auto info = info_of(join_path(layout.scratch, name)))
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
