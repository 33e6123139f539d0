#include "script/expansion.hpp"

#include <algorithm>
#include <cctype>

#include "script/commands.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr const char* kBreak = "\x02";  // between the fields that one word becomes
constexpr size_t kLongestValue = 1U << 16U;
constexpr int kDeepestSubstitution = 8;

size_t name_length(std::string_view rest) {
  const auto in_name = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  return std::ranges::find_if_not(rest, in_name) - rest.begin();
}

std::string_view inside(std::string_view unit, size_t opener) {
  return unit.size() > opener ? unit.substr(opener, unit.size() - opener - 1) : "";
}

std::string directory_name(const std::string& path) {
  if (!is_told(base_name(path))) return kUntold;
  return parent_path(path).empty() ? "." : std::string(parent_path(path));
}

struct Expander {
  const Environment& variables;
  int depth = 0;

  [[nodiscard]] Strings fields(const Strings& words) const {
    Strings all;
    for (const auto& word : words) {
      for (auto& field : split(expand(word), kBreak)) all.push_back(std::move(field));
    }
    return all;
  }

  [[nodiscard]] std::string expand(std::string_view rest) const {
    if (depth > kDeepestSubstitution) return kUntold;
    std::string value;
    if (rest == "~" || rest.starts_with("~/")) {
      value = variable("HOME");
      rest.remove_prefix(1);
    }
    for (bool quoted = false; !rest.empty();) {
      if (value.size() > kLongestValue) return kUntold;
      size_t length = 1;
      if (rest[0] == '"') {
        quoted = !quoted;
      } else if (rest[0] == '\\' || (rest[0] == '\'' && !quoted)) {
        length = shell_unit_length(rest);
        value += rest[0] == '\\' ? rest.substr(1, 1) : inside(rest.substr(0, length), 1);
      } else if (rest[0] == '`' || (rest[0] == '$' && rest.size() > 1)) {
        length = shell_unit_length(rest);
        if (length == 1 && rest[0] == '$')
          length += std::max<size_t>(1, name_length(rest.substr(1)));
        std::string part = substitute(rest.substr(0, length));
        if (!quoted) std::ranges::replace(part, ' ', *kBreak);
        value += part;
      } else {
        value += rest[0];
      }
      rest.remove_prefix(length);
    }
    return value;
  }

  [[nodiscard]] std::string variable(std::string_view name) const {
    return variables.find(name).value_or(kUntold);
  }

  [[nodiscard]] std::string substitute(std::string_view unit) const {
    if (unit.starts_with('`')) return output_of(inside(unit, 1));
    if (unit.starts_with("$(")) return output_of(inside(unit, 2));
    return unit.starts_with("${") ? parameter(inside(unit, 2)) : variable(unit.substr(1));
  }

  [[nodiscard]] std::string parameter(std::string_view body) const {
    const std::string_view name = body.substr(0, std::max<size_t>(1, name_length(body)));
    std::string_view operation = body.substr(name.size());
    if (operation.starts_with("[0]")) operation.remove_prefix(3);
    if (operation.empty() || operation.starts_with(":?")) return variable(name);
    if (operation == "%/*") return directory_name(variable(name));
    if (!operation.starts_with(":-") && !operation.starts_with(":+")) return kUntold;
    const bool is_set = !variables.get(name).empty();
    if (is_set == (operation[1] == '-')) return variables.get(name);
    return Expander{variables, depth + 1}.expand(operation.substr(2));
  }

  // Only the commands by which a script finds its own directory.
  [[nodiscard]] std::string output_of(std::string_view script) const {
    std::string directory = variable("PWD");
    std::string output = kUntold;
    for (const auto& command : shell_commands(script)) {
      const Strings words = Expander{variables, depth + 1}.fields(command.words);
      if (words.empty() || !is_told(words[0])) return kUntold;
      if (words[0] == "cd" && words.size() > 1) {
        directory = full_path(words.back(), variables);
      } else if (words[0] == "pwd") {
        output = directory;
      } else if (words[0] == "dirname") {
        output = directory_name(words.back());
      } else if (words[0] == "realpath" || (words[0] == "readlink" && words.size() > 2)) {
        output = full_path(words.back(), variables);
      } else {
        return kUntold;
      }
    }
    return output;
  }
};

}  // namespace

Strings expand_words(const Strings& words, const Environment& variables) {
  return Expander{variables}.fields(words);
}

std::string expand_value(std::string_view word, const Environment& variables) {
  if (word.starts_with('(')) return kUntold;
  std::string value = Expander{variables}.expand(word);
  std::ranges::replace(value, *kBreak, ' ');
  return value;
}

void set_arguments(Environment& variables, const Strings& words) {
  for (size_t i = 0; i < 10; ++i)
    variables.set(std::to_string(i), i < words.size() ? words[i] : "");
  variables.set("BASH_SOURCE", words[0]);
  variables.set("@", join({words.begin() + 1, words.end()}, kBreak));
}

std::string assigned_name(std::string_view word) {
  const std::string_view rest = word.substr(name_length(word));
  if (!rest.starts_with('=') && !rest.starts_with("+=")) return "";
  return std::string(word.substr(0, name_length(word)));
}

std::string full_path(std::string_view path, const Environment& variables) {
  if (path.starts_with(kUntold)) return std::string(path);
  return tidy_path(join_path(variables.find("PWD").value_or(kUntold), path));
}

void prepend(Environment& variables, const std::string& list, const std::string& directory) {
  variables.set(list, directory + ":" + variables.get(list));
}

}  // namespace stagehand
