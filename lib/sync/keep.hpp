// Keeping a remote file that is about to be replaced or removed.
#pragma once

#include "sync/pair.hpp"

namespace stagehand {

// Makes `top`/`below`. Only the user can enter `top`, since what is kept there may come from behind
// directories that others cannot.
Result<Dir> make_private(const std::string& top, std::string_view below = "");

// NAME.SUFFIX, then NAME.SUFFIX.2 and so on, cut to the longest name that a file can have.
std::string with_suffix(const std::string& name, std::string suffix, int attempt = 1);

// Whether a remote name is one that this run has made for a version that it keeps.
bool is_kept_name(const Pair& pair, std::string_view name);

// Gives the file a name in replaced-JOBID, and says so. It keeps its own too, if it can have two.
Result<> keep_older(Pair& pair, const Dir& directory, const std::string& name);

}  // namespace stagehand
