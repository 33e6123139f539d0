#include "script/commands.hpp"

#include <algorithm>
#include <utility>

namespace stagehand {
namespace {

constexpr int kDeepestNesting = 32;

bool is_among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

size_t unit_length(std::string_view rest, int depth) {
  if (depth > kDeepestNesting) return rest.size();
  if (rest[0] == '\\') return std::min<size_t>(2, rest.size());
  if (rest[0] == '\'' || rest[0] == '`')
    return std::min(rest.find(rest[0], 1), rest.size() - 1) + 1;
  const bool is_substitution = rest.starts_with("$(") || rest.starts_with("${");
  if (!is_substitution && !is_among(rest[0], "\"(")) return 1;
  size_t at = is_substitution ? 2 : 1;
  const char closer = rest[at - 1] == '(' ? ')' : rest[at - 1] == '{' ? '}' : '"';
  while (at < rest.size() && rest[at] != closer) {
    const bool is_literal = closer != ')' && is_among(rest[at], "'(");
    at += is_literal ? 1 : unit_length(rest.substr(at), depth + 1);
  }
  return std::min(at + 1, rest.size());
}

enum class Runs : uint8_t { always, maybe };

class Parser {
 public:
  explicit Parser(std::string_view script) : rest_(script) {}

  std::vector<ShellCommand> parse() {
    while (!rest_.empty()) step();
    end_command();
    return std::move(commands_);
  }

 private:
  void step() {
    if (take(" ") || take("\t") || take("\\\n")) return;
    if (rest_[0] == '#') return skip_to('\n');
    if (take("\n")) return end_line();
    if (wants_pattern_) return skip_pattern();
    if (take(";;&") || take(";;") || take(";&")) return end_branch();
    if (take("&&")) {
      const bool prepares =
          !words_.empty() &&
          has({"cd", ".", "source", "module", "ml", "conda", "export", "mkdir"}, words_[0]);
      chain(is_test() ? Runs::maybe : Runs::always);
      in_doubt_ = in_doubt_ || !prepares;
      return;
    }
    if (take("||")) {
      in_doubt_ = in_doubt_ || !trim(rest_).starts_with("exit");
      return chain(Runs::maybe);
    }
    if (is_among(rest_[0], "<>") || rest_.starts_with("&>")) return skip_redirection();
    if (take("|&") || take("|")) return end_command();
    if (take(";") || take("&")) return end_list();
    if (take("()") || take("( )")) return begin_function();
    if (rest_.starts_with("((")) return add_word(take_unit());
    if (take("(")) return begin_subshell();
    if (take(")")) return end_subshell();
    add_word(take_word());
  }

  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  void skip_to(char letter) { rest_.remove_prefix(std::min(rest_.find(letter), rest_.size())); }

  void skip_any(std::string_view letters) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(letters), rest_.size()));
  }

  std::string take_unit() {
    const std::string_view unit = rest_.substr(0, shell_unit_length(rest_));
    rest_.remove_prefix(unit.size());
    return unit == "\\\n" ? "" : std::string(unit);
  }

  std::string take_word() {
    std::string word;
    while (!rest_.empty() && !is_among(rest_[0], " \t\n;&|<>)")) {
      if (rest_[0] == '(' && !word.ends_with('=')) break;
      word += take_unit();
    }
    // The 2 of "2>file".
    return !rest_.empty() && is_among(rest_[0], "<>") && to_integer(word) ? "" : word;
  }

  void skip_redirection() {
    const bool is_document = rest_.starts_with("<<") && !rest_.starts_with("<<<");
    if (is_document) take("<<-");
    const std::string sign(rest_.substr(0, rest_.find_first_not_of("<>&|")));
    skip_any("<>&|");
    skip_any(" \t");
    std::string target = rest_.starts_with('(') ? take_unit() : take_word();
    if (!is_document) redirections_.push_back({sign, target});
    std::erase_if(target, [](char letter) { return is_among(letter, "'\"\\"); });
    if (is_document) document_ends_.push_back(target);
  }

  void skip_pattern() {
    take("(");
    const std::string word = take_word();
    if (word == "esac") close_block();
    if (word == "esac" || take(")")) {
      wants_pattern_ = false;
    } else if (word.empty() && !rest_.empty()) {
      rest_.remove_prefix(1);
    }
  }

  void add_word(std::string word) {
    if (word.empty() || (words_.empty() && obey_keyword(word))) return;
    words_.push_back(std::move(word));
    // The test is one word, since its signs are not the shell's.
    if (words_.back() == "[[") {
      const std::string_view test = rest_.substr(0, rest_.find("]]"));
      rest_.remove_prefix(test.size());
      if (!trim(test).empty()) words_.emplace_back(trim(test));
    }
    if (words_[0] == "function" && words_.size() == 2) return begin_function();
    if (words_[0] == "case" && words_.size() == 3) {
      words_.clear();
      open_block(Runs::maybe);
      wants_pattern_ = true;
    }
  }

  bool obey_keyword(const std::string& word) {
    if (word == "if" || word == "elif") in_doubt_ = true;
    if (word == "while" || word == "until" || word == "for")
      loops_.push_back(word != "for" || holds_any(rest_.substr(0, rest_.find_first_of(";\n")),
                                                  {"$", "`", "*", "?", "(("}));
    if (word == "done" && !loops_.empty()) loops_.pop_back();
    if (word == "then" || word == "do" || word == "{") {
      open_block(word == "then" ? Runs::maybe : Runs::always);
    } else if (has({"elif", "fi", "done", "esac", "}"}, word)) {
      close_block();
    } else {
      return has({"if", "else", "while", "until", "!"}, word);
    }
    return true;
  }

  [[nodiscard]] bool is_test() const {
    return !words_.empty() &&
           (has({"[", "[[", "test", "grep", "command", "which", "type"}, words_[0]) ||
            words_[0].starts_with("(("));
  }

  [[nodiscard]] bool is_conditional() const {
    return guarded_ || (!blocks_.empty() && blocks_.back());
  }

  void open_block(Runs body) {
    blocks_.push_back(std::exchange(body_follows_, false) || body == Runs::maybe ||
                      is_conditional());
  }

  void close_block() {
    if (!blocks_.empty()) blocks_.pop_back();
  }

  void begin_function() {
    words_.clear();
    body_follows_ = true;
  }

  void begin_subshell() {
    end_command();
    open_block(Runs::always);
    commands_.push_back({{"("}});
  }

  void end_subshell() {
    end_list();
    close_block();
    commands_.push_back({{")"}});
  }

  void chain(Runs next) {
    end_command();
    guarded_ = guarded_ || next == Runs::maybe;
    continues_ = true;
  }

  void end_command() {
    if (words_.empty() && redirections_.empty()) return;
    continues_ = continues_ && words_.empty();
    commands_.push_back({std::exchange(words_, {}), is_conditional(),
                         std::exchange(redirections_, {}),
                         in_doubt_ || std::ranges::count(loops_, true) > 0});
  }

  void end_list() {
    end_command();
    guarded_ = guarded_ && continues_;
    in_doubt_ = in_doubt_ && continues_;
  }

  void end_branch() {
    end_list();
    wants_pattern_ = true;
  }

  void end_line() {
    end_list();
    for (const auto& end : std::exchange(document_ends_, {})) {
      for (bool found = false; !found && !rest_.empty(); take("\n")) {
        found = trim(rest_.substr(0, rest_.find('\n'))) == end;
        skip_to('\n');
      }
    }
  }

  std::string_view rest_;
  std::vector<ShellCommand> commands_;
  Strings words_;
  std::vector<Redirection> redirections_;
  Strings document_ends_;
  std::vector<bool> blocks_;  // whether each open block is conditional
  bool guarded_ = false;      // after "||", or after a test and "&&"
  bool continues_ = false;    // a line that ends in "&&" or "||" goes on
  std::vector<bool> loops_;   // whether each open loop may have no round
  bool in_doubt_ = false;
  bool body_follows_ = false;
  bool wants_pattern_ = false;
};

}  // namespace

size_t shell_unit_length(std::string_view rest) { return unit_length(rest, 0); }

Strings substitutions_in(std::string_view word) {
  Strings scripts;
  for (bool quoted = false; !word.empty();) {
    const size_t opener = word.starts_with("$(") ? 2 : word[0] == '`' ? 1 : 0;
    const bool is_unit = opener > 0 || word[0] == '\\' || (word[0] == '\'' && !quoted);
    const size_t length = is_unit ? shell_unit_length(word) : 1;
    if (opener > 0 && length > opener)
      scripts.emplace_back(word.substr(opener, length - opener - 1));
    quoted = quoted != (word[0] == '"');
    word.remove_prefix(length);
  }
  return scripts;
}

std::string plain_script(std::string_view script) {
  std::string plain(without_byte_order_mark(script));
  std::erase(plain, '\r');
  return plain;
}

std::vector<ShellCommand> shell_commands(std::string_view script) {
  auto commands = shell_commands_and_redirections(script);
  std::erase_if(commands, [](const ShellCommand& command) { return command.words.empty(); });
  return commands;
}

std::vector<ShellCommand> shell_commands_and_redirections(std::string_view script) {
  const std::string plain = plain_script(script);
  return Parser(plain).parse();
}

}  // namespace stagehand
