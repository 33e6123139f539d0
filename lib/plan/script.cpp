#include "plan/script.hpp"

#include <utility>

#include "sys/format.hpp"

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

}  // namespace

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
