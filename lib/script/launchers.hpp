// What well-known commands mean for the software that a job runs.
#pragma once

#include "sys/strings.hpp"

namespace stagehand {

enum class CommandKind : uint8_t {
  other,
  inert,     // runs nothing, and changes nothing that matters here
  launcher,  // runs the command among its arguments
  shell,
  python,
  conda,
  module,
  builder,  // may replace the job's programs
  foreign,  // runs software from a container or an environment that cannot be seen
};

CommandKind command_kind(std::string_view command);

// Whether the command changes the packages of a Python environment.
bool installs_packages(const Strings& words);

// The words of a "#!" line; empty if the script has none.
Strings interpreter_of(std::string_view script);

// Whether that line names a shell.
bool is_shell_script(std::string_view script);

// The name and value of "--name=value", or of "--name value" if the name is one of `with_value`.
// `word` then moves on to the value.
std::pair<std::string, std::string> take_option(Strings::const_iterator& word,
                                                Strings::const_iterator end,
                                                const Strings& with_value);

}  // namespace stagehand
