#include "script/path_hints.hpp"

#include <algorithm>
#include <set>

#include "script/commands.hpp"
#include "script/expansion.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr size_t kMostPaths = 500;
constexpr int kDeepest = 4;

class Reader {
 public:
  Reader(Environment environment, const std::string& origin)
      : variables_(std::move(environment)), origin_(origin) {
    variables_.set("PWD", ".");
  }

  void read(std::string_view script, int depth = 0) {
    for (const auto& command : shell_commands_and_redirections(script)) {
      Strings words = command.words;
      is_conditional_ = command.conditional;
      if (!words.empty() && words[0] == "[[") continue;
      if (words == Strings{"("}) subshells_.push_back(directory_);
      if (words == Strings{")"} && !subshells_.empty()) {
        directory_ = subshells_.back();
        subshells_.pop_back();
      }
      for (const auto& word : words) read_substitutions(word, depth);
      if (!words.empty() && has({"export", "local", "readonly"}, words[0]))
        words.erase(words.begin());
      for (; !words.empty() && !assigned_name(words[0]).empty(); words.erase(words.begin())) {
        const std::string value = expand_value(words[0].substr(words[0].find('=') + 1), variables_);
        variables_.set(assigned_name(words[0]), value);
        add(value, false);
      }
      if (words.size() > 1 && words[0] == "for") variables_.unset(words[1]);
      for (const auto& [sign, target] : command.redirections)
        add_target(sign, expand_value(target, variables_));
      if (!words.empty() && has({"cd", "pushd", "popd"}, words[0])) {
        move(words, depth);
      } else {
        const Strings expanded = expand_words(words, variables_);
        run(expanded, depth);
        // What follows may be in another language, as in a script that hands itself to Python.
        if (expanded.size() > 1 && expanded[0] == "exec" && !command.conditional) has_moved_ = true;
      }
    }
  }

  void run(const Strings& words, int depth) {
    if (words.empty()) return;
    // These take text that only looks like a path, or start from another directory.
    const bool takes_paths =
        !has({"ln", "echo", "printf", "sed", "awk", "grep", "perl", "expr"}, words[0]) &&
        std::ranges::none_of(words, [](const std::string& word) {
          return has({"-C", "-D", "-cd", "ln", "-execdir"}, word) || word.starts_with("--chdir") ||
                 word.starts_with("--directory");
        });
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string& word = words[i];
      if (has({"rm", "truncate", "mv", "cp"}, words[0]))
        removed_.insert(place(word, false).value_or(""));
      if (words[0] == "ln" && i > 0 && i + 1 < words.size()) add_link_target(word, words.back());
      if (words[0] == "mkdir") {
        place(word, true);
      } else if (words[0] == "tee" && i > 0 && !word.starts_with('-')) {
        add_target(has(words, "-a") || has(words, "--append") ? ">>" : ">", word);
      } else if (i > 1 && words[i - 1] == "-c" && depth < kDeepest &&
                 base_name(words[i - 2]).ends_with("sh")) {
        const auto before = directory_;
        read(word, depth + 1);
        directory_ = before;
      } else if (!has({"echo", "printf"}, words[0])) {
        add(word, takes_paths && word.find(' ') == std::string::npos);
        if (i > 0 && words[i - 1] == "-m") add(join(split(word, "."), "/") + ".py", false);
        for (const auto& piece : split(word, "=,:")) add(piece, false);
      }
    }
  }

  PathHints result() {
    if (found_.above.empty() && !has_moved_) found_.above = perhaps_above_;
    std::erase_if(found_.appended, [&](const std::string& path) {
      return overwritten_.contains(path) || removed_.contains(path);
    });
    return std::move(found_);
  }

 private:
  void read_substitutions(std::string_view word, int depth) {
    for (const auto& script : depth < kDeepest ? substitutions_in(word) : Strings{}) {
      const auto before = directory_;
      read(script, depth + 1);
      directory_ = before;
    }
  }

  // Its path from where the script started, if that can be told and lies below it.
  std::optional<std::string> place(const std::string& word, bool is_sure) {
    if (!directory_ || word.empty() || word[0] == '/' || word.starts_with(kUntold))
      return std::nullopt;
    std::string path = normal_path(join_path(*directory_, word));
    std::string& above = is_conditional_ ? perhaps_above_ : found_.above;
    if (leaves_directory(path) && is_sure && !has_moved_ && above.empty())
      above = word.substr(0, word.find(kUntold));
    if (leaves_directory(path) || path.empty() || !is_told(path)) return std::nullopt;
    return path;
  }

  void add(const std::string& word, bool is_sure) {
    const auto path = place(word, is_sure);
    if (path && found_.paths.size() < kMostPaths) add_once(found_.paths, *path);
  }

  // A symbolic link is read from its own directory. `link` is its name, or that directory.
  void add_link_target(const std::string& target, const std::string& link) {
    if (target.starts_with('-') || target.starts_with('/')) return;
    add(join_path(parent_path(link), target), false);
    add(join_path(link, target), false);
  }

  void add_target(const std::string& sign, const std::string& word) {
    if (sign == "<<<" || sign.ends_with('&')) return;
    const auto path = place(word, true);
    if (!path) return;
    if (sign.ends_with(">>")) add_once(found_.appended, *path);
    if (has({">", ">|", "&>"}, sign) && !is_conditional_) {
      overwritten_.insert(*path);
    } else if (!overwritten_.contains(*path)) {
      add(word, true);
    }
  }

  // A script that goes back to scratch afterwards knows what it is doing.
  void move(const Strings& words, int depth) {
    const std::string typed = join(split(words.back(), "\"'"), "");
    const bool counts = subshells_.empty() && depth == 0;
    if (holds_any(typed, {"SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "STAGE_ORIGIN"}) ||
        (typed.starts_with('/') && path_below(origin_, tidy_path(typed)))) {
      if (counts) found_.leaving = join(words, " ");
      directory_.reset();
    } else {
      if (counts && (holds_any(typed, {"STAGE_DIR", "TMPDIR"}) || has({"-", "popd"}, typed)))
        found_.leaving.clear();
      const bool is_plain = words.size() > 1 && typed != "-";
      const auto below =
          is_plain ? place(expand_value(words.back(), variables_), true) : std::nullopt;
      if (below) add_once(found_.paths, *below);
      // To stage too much is the lesser harm, so any other way may lead back to the start.
      directory_ = below.value_or("");
    }
    has_moved_ = true;
  }

  Environment variables_;
  const std::string& origin_;
  std::optional<std::string> directory_ = "";  // nothing, once it cannot be told
  bool is_conditional_ = false;
  std::string perhaps_above_;  // in a branch or a function, which may run after a later "cd"
  bool has_moved_ = false;  // in a loop or a branch, perhaps, so ".." is no longer sure to lead out
  std::vector<std::optional<std::string>> subshells_;
  std::set<std::string> overwritten_;
  std::set<std::string> removed_;
  PathHints found_;
};

}  // namespace

PathHints path_hints_in(std::string_view script, const Environment& environment,
                        const std::string& origin) {
  Reader reader(environment, origin);
  reader.read(script);
  return reader.result();
}

PathHints path_hints_in(const Strings& words, const Environment& environment,
                        const std::string& origin) {
  Reader reader(environment, origin);
  Strings rest = words;
  // A command outside the origin runs where it is.
  if (!rest.empty() && leaves_directory(rest[0])) rest[0] = join_path("/", base_name(rest[0]));
  reader.run(rest, 0);
  return reader.result();
}

}  // namespace stagehand
