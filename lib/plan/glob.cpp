#include "plan/glob.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "sys/dir.hpp"
#include "sys/path.hpp"
#include "sys/utf8_names.hpp"

namespace stagehand {
namespace {

bool has_wildcard(std::string_view pattern) {
  for (size_t i = 0; i < pattern.size(); i += pattern[i] == '\\' ? 2 : 1) {
    if (pattern[i] == '*' || pattern[i] == '?' || pattern[i] == '[') return true;
  }
  return false;
}

bool name_matches(const std::string& pattern, const std::string& name, Dots dots) {
  const int flags = dots == Dots::hidden ? FNM_PERIOD : 0;
  if (fnmatch(pattern.c_str(), name.c_str(), flags) == 0) return true;
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; })) return false;
  // A "?" stands for one letter, however many bytes it takes.
  const Utf8Names utf8;
  return fnmatch(pattern.c_str(), name.c_str(), flags) == 0;
}

// Tracks every place in the pattern that the path so far can reach, so no pattern is slow.
std::vector<char> places_reached(const Strings& pattern, const Strings& path, Dots dots) {
  std::vector<char> reached(pattern.size() + 1);
  const auto skip_empty_stars = [&] {
    for (size_t i = 0; i < pattern.size(); ++i) {
      if (reached[i] != 0 && pattern[i] == "**") reached[i + 1] = 1;
    }
  };
  reached[0] = 1;
  skip_empty_stars();
  for (const auto& name : path) {
    std::vector<char> next(reached.size());
    for (size_t i = 0; i < pattern.size(); ++i) {
      if (reached[i] == 0 || !name_matches(pattern[i], name, dots)) continue;
      next[pattern[i] == "**" ? i : i + 1] = 1;
    }
    reached = std::move(next);
    skip_empty_stars();
  }
  return reached;
}

bool is_absent(const Error& error) { return error.code == ENOENT || error.code == ENOTDIR; }

class Search {
 public:
  Search(const std::string& base, Dots dots) : base_(base), dots_(dots) {}

  Result<> run(const Strings& pattern, const std::string& start, std::set<std::string>& found) {
    std::set<std::string> reached{start};
    guessing_ = false;
    for (const auto& name : pattern) {
      std::set<std::string> next;
      for (const auto& path : reached) TRY(step(path, name, &name == &pattern.back(), next));
      guessing_ = guessing_ || has_wildcard(name);
      reached = std::move(next);
    }
    found.merge(reached);
    return {};
  }

 private:
  Result<> step(const std::string& path, const std::string& name, bool last,
                std::set<std::string>& next) {
    if (name == "**" && !last) return descend(path, next);
    if (has_wildcard(name)) {
      for (const auto& entry : TRY(list(path))) {
        if (name_matches(name, entry, dots_)) next.insert(join_path(path, entry));
      }
      return {};
    }
    const std::string named = join_path(path, unescape_pattern(name));
    if (last) {
      const auto info = info_of(join_path(base_, named), Links::keep);
      if (!info) return tolerate(info.error());
    }
    next.insert(named);
    return {};
  }

  // The directory and all below it, not through links.
  Result<> descend(const std::string& top, std::set<std::string>& next) {
    for (Strings waiting{top}; !waiting.empty();) {
      const std::string path = std::move(waiting.back());
      waiting.pop_back();
      if (!next.insert(path).second) continue;
      for (const auto& entry : TRY(list(path))) {
        if (!name_matches("*", entry, dots_)) continue;
        const auto info = info_of(join_path(base_, join_path(path, entry)), Links::keep);
        if (info && info->is_directory()) waiting.push_back(join_path(path, entry));
      }
      guessing_ = true;
    }
    return {};
  }

  Result<Strings> list(const std::string& path) {
    auto names = names_in(join_path(base_, path));
    if (!names) TRY(tolerate(names.error()));
    return std::move(names).value_or(Strings{});
  }

  // As in a shell, a wildcard passes over directories that are closed to the user.
  [[nodiscard]] Result<> tolerate(const Error& error) const {
    if (is_absent(error) || (guessing_ && error.code == EACCES)) return {};
    return Failure(error);
  }

  const std::string& base_;
  Dots dots_;
  bool guessing_ = false;
};

}  // namespace

std::string escape_pattern(std::string_view plain) {
  constexpr std::string_view special = "\\*?[]{},:$%~ \t\r\n";
  std::string pattern;
  for (const char letter : plain) {
    if (special.find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

std::string unescape_pattern(std::string_view pattern) {
  std::string plain;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '\\' && i + 1 < pattern.size()) ++i;
    plain += pattern[i];
  }
  return plain;
}

Result<Glob> Glob::compile(std::string_view pattern, Dots dots) {
  Glob glob;
  glob.dots_ = dots;
  glob.as_typed_ = tidy_path(unescape_pattern(pattern));
  const Strings choices = TRY(expand_braces(pattern));
  for (const auto& choice : choices) {
    glob.alternatives_.push_back({choice.starts_with('/'), split(tidy_path(choice), "/")});
    glob.literal_ = glob.literal_ && choices.size() == 1 && !has_wildcard(choice);
  }
  return glob;
}

bool Glob::matches(std::string_view path) const {
  if (path == as_typed_) return true;
  const Strings names = split(path, "/");
  return std::ranges::any_of(alternatives_, [&](const Alternative& alternative) {
    return alternative.absolute == path.starts_with('/') &&
           places_reached(alternative.names, names, dots_).back() != 0;
  });
}

bool Glob::reaches_below(std::string_view directory) const {
  const Strings names = split(directory, "/");
  return std::ranges::any_of(alternatives_, [&](const Alternative& alternative) {
    const auto reached = places_reached(alternative.names, names, dots_);
    return std::any_of(reached.begin(), reached.end() - 1, [](char place) { return place != 0; });
  });
}

bool Glob::matches_anywhere(std::string_view path) const {
  const std::string name(base_name(path));
  bool whole_path = false;
  for (const auto& alternative : alternatives_) {
    if (alternative.absolute || alternative.names.size() != 1) {
      whole_path = true;
    } else if (name == as_typed_ || name_matches(alternative.names[0], name, dots_)) {
      return true;
    }
  }
  return whole_path && matches(path);
}

Result<Strings> Glob::find(const std::string& base) const {
  std::set<std::string> found;
  Search search(base, dots_);
  for (const auto& alternative : alternatives_) {
    TRY(search.run(alternative.names, alternative.absolute ? "/" : "", found));
  }
  // As in a shell, a pattern that matches nothing stands for itself: "run[1].log".
  if (found.empty() && !literal_ && info_of(join_path(base, as_typed_), Links::keep)) {
    found.insert(as_typed_);
  }
  return Strings(found.begin(), found.end());
}

}  // namespace stagehand
