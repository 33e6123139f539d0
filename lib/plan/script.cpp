#include "plan/script.hpp"

#include <algorithm>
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
      "contiguous exact exclusive get-user-env hold ignore-pbs label nice no-kill no-requeue "
      "no-shell overcommit overlap oversubscribe parsable propagate pty quiet reboot requeue "
      "spread-job test-only unbuffered use-min-nodes verbose wait",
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
    if (!word.starts_with('-') && word != ":") {
      if (can_run(word)) line.command = i;
      break;
    }
    std::optional<bool> has_value = false;
    if (word.starts_with("--") || word == ":") {
      line.options.push_back(word);
      if (word.size() > 2 && !holds(word, "=")) has_value = takes_next_word(word.substr(2));
    } else {
      has_value = add_short_options(word, base_name(words[0]) == "sbatch", line.options);
    }
    if (i + 1 == words.size() || !has_value.value_or(!words[i + 1].starts_with('-'))) continue;
    line.options.push_back(words[++i]);
    if (has_value || !can_run(words[i])) continue;
    if (std::exchange(line.is_sure, false)) line.command = i;
  }
  return line;
}

NodeRequest nodes_asked(const Strings& options) {
  const auto is_joint = [](const auto& word) {
    return has({":", "hetjob", "packjob"}, lower(word));
  };
  if (const auto joints = std::ranges::count_if(options, is_joint); joints > 0) return {joints + 1};
  const auto tasks = to_integer(option_value(options, "ntasks", 'n').value_or(""));
  NodeRequest nodes;
  if (const auto typed = option_value(options, "nodes", 'N')) {
    nodes.least = to_integer(typed->substr(0, typed->find_first_of("-,"))).value_or(1);
    nodes.may_be_more = !has({"1", "1-1"}, *typed);
  } else {
    const std::string gpus = option_value(options, "gpus", 'G').value_or("1");
    nodes.least = std::ssize(expand_hostlist(option_value(options, "nodelist", 'w').value_or("")));
    nodes.may_be_more = tasks > 1 || gpus.substr(gpus.rfind(':') + 1) != "1";
  }
  // Slurm gives a job no more nodes than it has tasks.
  return {std::max<int64_t>(std::min(nodes.least, tasks.value_or(nodes.least)), 1),
          nodes.may_be_more && tasks != 1};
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
