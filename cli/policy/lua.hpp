// Running Lua through its shared library, which a controller has even when it has no interpreter.
#pragma once

#include "sys/clock.hpp"
#include "sys/result.hpp"

namespace stagehand::cli {

// The string that `code` returns. It runs in a child process, with a time limit, in the Lua that
// Slurm's plugin on `plugin_path` uses, or else in any. Fails with ENOENT if there is none.
Result<std::string> run_lua(const std::string& code, std::string_view plugin_path,
                            Seconds limit = 30s);

}  // namespace stagehand::cli
