// Reading the options of a batch script and of a command line, as Slurm does.
#pragma once

#include <functional>
#include <optional>

#include "sys/strings.hpp"

namespace stagehand {

// The words of the #SBATCH lines that come before the first command.
Strings script_directives(std::string_view script);

struct CommandLine {
  Strings options;      // one to a word, each with its value
  size_t command = 0;   // the index of the script or the command; 0 for none
  bool is_sure = true;  // otherwise that word may be the value of an option that is not known here
};
// For the words of sbatch, salloc or srun. `can_run` tells whether a word could be the command.
CommandLine split_command_line(const Strings& words,
                               const std::function<bool(const std::string&)>& can_run);

struct NodeRequest {
  int64_t least = 1;
  bool may_be_more = false;
};
NodeRequest nodes_asked(Strings words);

// Every value of --NAME=VALUE, --NAME VALUE, -L VALUE and -LVALUE among the words.
Strings option_values(const Strings& words, std::string_view name, char letter = 0);
// The last of them.
std::optional<std::string> option_value(const Strings& words, std::string_view name,
                                        char letter = 0);

}  // namespace stagehand
