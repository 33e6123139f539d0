#include "script/hints.hpp"

#include <algorithm>

#include "script/commands.hpp"
#include "sys/path.hpp"

namespace stagehand {

bool shares_directory(std::string_view command) {
  static const Strings names =
      split("snakemake nextflow cromwell miniwdl toil toil-cwl-runner makeflow cylc flock", " ");
  return has(names, base_name(command));
}

}  // namespace stagehand
