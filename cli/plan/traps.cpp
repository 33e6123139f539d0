#include "cli/plan/traps.hpp"

#include <algorithm>

#include "plan/implied.hpp"
#include "script/commands.hpp"
#include "script/launchers.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

constexpr std::string_view kMarker = "#SBATCH";

void check_saving(std::string_view script, std::vector<Remark>& traps) {
  if (without_byte_order_mark(script).size() < script.size()) {
    traps.push_back({"byte-order-mark",
                     "the script starts with a byte-order mark, so sbatch refuses it; run "
                     "dos2unix on it, or save it as UTF-8 without one"});
  }
  if (holds(script, "\r\n")) {
    traps.push_back({"crlf",
                     "the script has Windows (CRLF) line ends, so sbatch refuses it; run dos2unix "
                     "on it"});
  } else if (holds(script, "\r") && !holds(script, "\n")) {
    traps.push_back({"crlf",
                     "the script's lines end in a carriage return alone, so it reads as one line; "
                     "run mac2unix on it"});
  }
  if (!plain_script(script).starts_with("#!")) {
    traps.push_back(
        {"no-interpreter", "the first line is not like #!/bin/bash, so sbatch refuses the script"});
  }
}

void check_directive(std::string_view line, size_t number, bool is_late,
                     std::vector<Remark>& traps) {
  const std::string_view given = line.substr(0, line.find('#', line.find('#') + 1));
  const bool is_ours = holds_any(given, {"--stage", "--gpu-arch", "--gpu-mem", "--gpu-check"});
  const auto add = [&](const char* kind, std::string_view problem) {
    traps.push_back({kind, text("line {}: {}", number, problem)});
  };
  if (is_late) {
    if (is_ours) {
      add("ignored-directive",
          "sbatch ignores an #SBATCH line after the first command; move it up");
    }
  } else if (!line.starts_with(kMarker)) {
    if (is_ours) {
      add("ignored-directive",
          "sbatch reads only #SBATCH in capitals at the very start of a line; correct it");
    }
  } else if (holds_any(given, {"\u00a0", " \u2013", " \u2014", "\u2018", "\u201c"})) {
    add("typography",
        "it has a word processor's dash, quote or no-break space, which sbatch takes for a "
        "letter; type it again");
  } else if (is_ours && !holds_any(given, {"\"", "'"}) && holds_any(trim(given), {", ", " ="})) {
    add("stray-space", "a space ends an option's value, so sbatch refuses the rest; take it out");
  }
}

void check_directives(std::string_view rest, std::vector<Remark>& traps) {
  bool is_late = false;
  for (size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const std::string_view bare = trim(line);
    if (lower(bare).starts_with(lower(kMarker))) check_directive(line, number, is_late, traps);
    if (bare.empty() || bare.starts_with('#')) continue;
    is_late = true;
    // A here-document may be the script of another job.
    if (holds(bare, "<<")) return;
  }
}

void check_paths(std::string_view script, const std::string& origin, std::vector<Remark>& traps) {
  const PathHints path_hints = path_hints_in(script, Environment::of_process(), origin);
  if (const auto inside = check_stays_inside(path_hints); !inside)
    traps.push_back({"leaves-scratch", inside.error().message});
  const std::string& leaving = path_hints.leaving;
  if (leaving.empty()) return;
  traps.push_back({"leaves-scratch", text("{} leaves scratch, so the job would work on the file "
                                          "server and not on its staged inputs; remove it",
                                          excerpt(leaving))});
}

}  // namespace

std::vector<Remark> script_traps(std::string_view script, const Plan& plan,
                                 const std::string& origin) {
  std::vector<Remark> traps;
  check_saving(script, traps);
  const std::string plain = plain_script(script);
  check_directives(plain, traps);
  if (plan.starts_in_scratch() && is_shell_script(plain)) check_paths(plain, origin, traps);
  return traps;
}

}  // namespace stagehand::cli
