// Unstaged, a job writes into a file that is there, which so keeps its striping and its user's
// extended attributes. A copy that replaces that file has to be given them.
#pragma once

#include "sys/dir.hpp"

namespace stagehand {

// Makes the empty file `name`, which must be free, to take the place of the file at `older`.
Result<Fd> create_replacement(const Dir& directory, const std::string& name, mode_t mode,
                              const std::string& older);

}  // namespace stagehand
