#include "plan/script.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "plan/plan.hpp"
#include "slurm/hostlist.hpp"
#include "sys/format.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// Quotes and backslashes are taken out, and an unquoted "#" starts a comment.
void add_words(std::string_view line, Strings& words) {
  std::string word;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    if (letter == '\\' && i + 1 < line.size()) {
      word += line[++i];
    } else if (quote != 0 ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote != 0 ? '\0' : letter;
    } else if (quote == 0 && letter == '#') {
      break;
    } else if (quote == 0 && (letter == ' ' || letter == '\t')) {
      if (!word.empty()) words.push_back(std::exchange(word, ""));
    } else {
      word += letter;
    }
  }
  if (!word.empty()) words.push_back(word);
}

// Gives whether the last of them takes the next word as its value.
bool add_short_options(const std::string& word, bool is_sbatch, Strings& options) {
  constexpr std::string_view with_value = "aAbBcCdDeFGiJLmMnNopqrStTwx";
  for (size_t at = 1; at < word.size(); ++at) {
    options.push_back({'-', word[at]});
    if (!holds(with_value, word.substr(at, 1)) && (is_sbatch || word[at] != 'W')) continue;
    options.back() += word.substr(at + 1);
    return at + 1 == word.size();
  }
  return false;
}

// For a long option with no "=". Nothing, if it may be another plugin's or a later release's.
std::optional<bool> takes_next_word(std::string_view name) {
  static const Strings switches = split(
      "bcast bell compress contiguous disable-status exact exclusive get-user-env hold ignore-pbs "
      "immediate kill-on-bad-exit label multi-prog nice no-kill no-requeue no-shell overcommit "
      "overlap oversubscribe parsable preserve-env propagate pty quiet quit-on-interrupt reboot "
      "requeue spread-job test-only unbuffered use-min-nodes verbose wait x11",
      " ");
  for (const auto& option : options()) {
    if (option.name == name) return !option.value_optional;
  }
  if (has(switches, name)) return false;
  return has({"wrap", "job-name", "input", "comment"}, name) ? std::optional(true) : std::nullopt;
}

}  // namespace

CommandLine split_command_line(const Strings& words,
                               const std::function<bool(const std::string&)>& can_run) {
  CommandLine line;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (has({":", "hetjob", "packjob"}, lower(word))) {
      line.options.emplace_back(":");
      continue;
    }
    if (!word.starts_with('-')) {
      if (can_run(word)) line.command = i;
      break;
    }
    const bool is_long = word.starts_with("--");
    if (is_long) line.options.push_back(word);
    const std::optional<bool> has_value =
        !is_long ? add_short_options(word, base_name(words[0]) == "sbatch", line.options)
        : word.size() > 2 && !holds(word, "=") ? takes_next_word(word.substr(2))
                                               : false;
    if (i + 1 == words.size() || !has_value.value_or(!words[i + 1].starts_with('-'))) continue;
    line.options.back() += (is_long ? "=" : "") + words[++i];
    if (!has_value && can_run(words[i]) && std::exchange(line.is_sure, false)) line.command = i;
  }
  return line;
}

NodeRequest nodes_asked(Strings words) {
  words.insert(words.begin(), "sbatch");
  const Strings options = split_command_line(words, [](const auto&) { return false; }).options;
  if (const auto joints = std::ranges::count(options, ":"); joints > 0) return {joints + 1};
  const auto value = [&](const char* name, char letter) {
    return option_value(options, name, letter).value_or("");
  };
  const auto tasks = to_integer(value("ntasks", 'n'));
  const int64_t per_node =
      std::max<int64_t>(to_integer(value("ntasks-per-node", 0)).value_or(INT32_MAX), 1);
  const std::string listed = value("nodelist", 'w');
  const Strings hosts = expand_hostlist(listed);
  const Strings range = split(value("nodes", 'N'), "-,");
  const std::string gpus = split("1:" + value("gpus", 'G'), ":").back();
  int64_t least = std::max(std::ssize(std::set(hosts.begin(), hosts.end())),
                           (tasks.value_or(1) - 1) / per_node + 1);
  bool may_be_more =
      tasks > 1 || gpus != "1" || holds(listed, "/") || !value("nodefile", 'F').empty();
  if (!range.empty()) {
    const int64_t most = to_integer(range.back()).value_or(INT32_MAX);
    least = std::max(std::min(least, most), to_integer(range.front()).value_or(1));
    may_be_more = most > 1;
  }
  // Slurm gives a job no more nodes than it has tasks.
  return {std::min(least, tasks.value_or(least)), may_be_more && tasks != 1};
}

Strings script_directives(std::string_view script) {
  constexpr std::string_view marker = "#SBATCH";
  Strings words;
  for (const auto& line : split(without_byte_order_mark(script), "\r\n")) {
    if (line.starts_with(marker)) add_words(std::string_view(line).substr(marker.size()), words);
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;
  }
  return words;
}

Strings option_values(const Strings& words, std::string_view name, char letter) {
  const std::string long_form = text("--{}", name);
  const std::string short_form = letter == 0 ? long_form + "=" : std::string{'-', letter};
  Strings values;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == long_form || (letter != 0 && word == short_form)) {
      if (i + 1 < words.size()) values.push_back(words[++i]);
    } else if (word.starts_with(long_form + "=")) {
      values.push_back(word.substr(long_form.size() + 1));
    } else if (word.starts_with(short_form)) {
      values.push_back(word.substr(short_form.size()));
    }
  }
  return values;
}

std::optional<std::string> option_value(const Strings& words, std::string_view name, char letter) {
  const Strings values = option_values(words, name, letter);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

}  // namespace stagehand
