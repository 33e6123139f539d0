// A shell script as a list of simple commands. Nothing is run or expanded.
#pragma once

#include "sys/strings.hpp"

namespace stagehand {

// That the job runs a program as it is now, with its GPU in sight. Only what is certain stops a
// job.
enum class Certainty : uint8_t { certain, likely, possible };
inline Strings names_of(Certainty /*any*/) { return {"certain", "likely", "possible"}; }

struct Redirection {
  std::string sign;    // such as ">>"
  std::string target;  // as typed
};

struct ShellCommand {
  // As typed, less redirections. "(" or ")" alone is the start or end of a subshell.
  Strings words;
  bool conditional = false;  // in a branch or a function, so it may never run
  std::vector<Redirection> redirections{};
  bool is_doubtful =
      false;  // a loop or an earlier command may skip it, or the script is ready for it to fail
};

std::vector<ShellCommand> shell_commands(std::string_view script);
// With those too that are only redirections, as after "done" or "}".
std::vector<ShellCommand> shell_commands_and_redirections(std::string_view script);

// The length of what starts the text: a quotation, "$(...)", "${...}", "(...)", or one character.
size_t shell_unit_length(std::string_view rest);

// The scripts in the "$(...)" and backquotes of a word as typed.
Strings substitutions_in(std::string_view word);

// Without a byte-order mark or carriage returns.
std::string plain_script(std::string_view script);

}  // namespace stagehand
