#include "plan/implied.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "plan/data_paths.hpp"
#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "script/launchers.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr size_t kLongestScript = 256U << 10U;
constexpr size_t kMostLooks = 2000;

struct Weight {
  uint64_t files = 0;
  uint64_t bytes = 0;
  [[nodiscard]] bool fits() const {
    return files <= kMostImpliedFiles && bytes <= kMostImpliedBytes;
  }
};

// It stops as soon as the sum is too much.
void weigh(const std::string& path, const Strings& left_out, Weight& sum) {
  if (has(left_out, path)) return;
  const FileInfo info = info_of(path, Links::keep).value_or(FileInfo{});
  ++sum.files;
  if (info.is_regular()) sum.bytes += info.size;
  const auto directory = info.is_directory() && sum.fits() ? Dir::open(path) : fail("none");
  if (!directory) return;
  // Counting the names first spares a look at each file of a large directory.
  Strings names;
  best_effort(directory->for_each([&](const char* name, const auto& /*is_directory*/) {
    names.emplace_back(name);
    return names.size() <= kMostImpliedFiles;
  }));
  if (sum.files + names.size() > kMostImpliedFiles) sum.files += names.size();
  for (const auto& name : names) {
    if (sum.fits()) weigh(directory->path_of(name), left_out, sum);
  }
}

class Finder {
 public:
  Finder(const Plan& plan, const Environment& environment, const std::string& origin)
      : environment_(environment), origin_(origin) {
    for (const auto& name : data_names(plan, environment, origin)) {
      data_.push_back(join_path(origin, name));
      if (auto glob = Glob::compile(escape_pattern(name))) listed_.push_back(std::move(*glob));
    }
    for (const auto& spec : plan.inputs) {
      if (spec.destination.empty() && !spec.has_flag("unpack")) add_pattern(listed_, spec.source);
      if (!spec.destination.empty()) add_pattern(listed_, spec.destination);
      add_pattern(sources_, spec.source);
      const std::string& typed = spec.destination.empty() ? spec.source : spec.destination;
      arrivals_.push_back(leaves_directory(typed) ? std::string(base_name(typed)) : typed);
    }
    for (const auto& pattern : plan.checkpoints) add_pattern(listed_, pattern);
    for (const auto& pattern : plan.excludes) add_pattern(excluded_, pattern);
    for (const auto& spec : plan.results) add_pattern(results_, spec.source);
  }

  Implied run(const PathHints& path_hints) {
    waiting_.assign(path_hints.paths.begin(), path_hints.paths.end());
    for (size_t looks = 0; !waiting_.empty() && looks < kMostLooks; ++looks, waiting_.pop_front()) {
      const std::string& word = waiting_.front();
      if (!seen_.insert(word).second) continue;
      if (info_of(join_path(origin_, word), Links::keep)) {
        consider(word, {word});
      } else if (holds_any(word, {"*", "?", "[", "{"}) && !holds(word, "**") && word != "*" &&
                 !holds(word, " ")) {
        consider(word, matches_of(word));
      }
    }
    return std::move(found_);
  }

 private:
  void add_pattern(std::vector<Glob>& globs, const std::string& pattern) const {
    auto glob = fill_placeholders(pattern, environment_).and_then([](const std::string& filled) {
      return Glob::compile(filled);
    });
    if (glob) globs.push_back(std::move(*glob));
  }

  [[nodiscard]] Strings matches_of(const std::string& pattern) const {
    Strings matches = Glob::compile(pattern)
                          .and_then([&](const Glob& glob) { return glob.find(origin_); })
                          .value_or(Strings{});
    for (auto& match : matches) match = normal_path(match);
    std::erase_if(matches, leaves_directory);
    return matches;
  }

  static bool mounts(const std::vector<Glob>& globs, std::string_view path) {
    return std::ranges::any_of(globs, [&](const Glob& glob) { return glob.matches(path); }) ||
           (!path.empty() && mounts(globs, parent_path(path)));
  }

  [[nodiscard]] bool is_excluded(std::string_view path) const {
    return !path.empty() &&
           (std::ranges::any_of(excluded_,
                                [&](const Glob& glob) { return glob.matches_anywhere(path); }) ||
            is_excluded(parent_path(path)));
  }

  // One who stages a part of what a word names, such as each array task's own file, means only
  // that.
  [[nodiscard]] bool is_partly_listed(const std::string& word, const Strings& paths) const {
    const auto glob = paths == Strings{word} ? fail("no glob") : Glob::compile(word);
    return (glob && std::ranges::any_of(
                        arrivals_, [&](const std::string& name) { return glob->matches(name); })) ||
           std::ranges::any_of(paths, [&](const std::string& path) {
             return mounts(listed_, path) || (path != word && mounts(sources_, path)) ||
                    std::ranges::any_of(sources_, [&](const Glob& source) {
                      return source.reaches_below(path) && is_directory(join_path(origin_, path));
                    });
           });
  }

  // All that one word names is taken, or none of it.
  void consider(const std::string& word, Strings paths) {
    std::erase_if(paths, [&](const std::string& path) { return is_excluded(path); });
    for (const auto& path : paths) look_inside(path);
    if (!word.ends_with(".py") && is_partly_listed(word, paths)) return;
    std::erase_if(paths, [&](const std::string& path) {
      return mounts(listed_, path) ||
             std::ranges::any_of(found_.paths, [&](const std::string& taken) {
               return path_below(taken, path).has_value();
             });
    });
    Weight sum = taken_;
    for (const auto& path : paths) {
      if (sum.fits()) weigh(join_path(origin_, path), data_, sum);
    }
    if (sum.fits()) {
      taken_ = sum;
      found_.paths.insert(found_.paths.end(), paths.begin(), paths.end());
    } else if (!std::ranges::any_of(paths, [&](const std::string& path) {
                 return mounts(sources_, path) || mounts(results_, path);
               })) {
      found_.too_large.push_back(word);
    }
  }

  void look_inside(const std::string& path) {
    const auto target =
        Dir::open(origin_).and_then([&](const Dir& origin) { return origin.read_link(path); });
    if (std::string named = normal_path(join_path(parent_path(path), target.value_or("/")));
        !named.empty() && !leaves_directory(named))
      waiting_.push_back(std::move(named));
    if (path.ends_with(".py")) {
      const std::string beside = escape_pattern(parent_path(path));
      if (!seen_.insert(join_path(beside, "__init__")).second) return;
      waiting_.push_back(join_path(beside, "*.py"));
      for (const auto& mark : matches_of(join_path(beside, "*/__init__.py")))
        waiting_.emplace_back(parent_path(mark));
      return;
    }
    const std::string full = join_path(origin_, path);
    const FileInfo info = info_of(full).value_or(FileInfo{});
    const bool may_be_script = path.ends_with("sh") || (info.mode & S_IXUSR) != 0;
    if (!info.is_regular() || !may_be_script || info.size > kLongestScript || ++scripts_ > 50)
      return;
    const std::string script = read_file(full).value_or("");
    if (!path.ends_with(".sh") && !is_shell_script(script)) return;
    for (auto& more : path_hints_in(script, environment_, origin_).paths)
      waiting_.push_back(std::move(more));
  }

  const Environment& environment_;
  const std::string& origin_;
  Strings data_;
  std::vector<Glob> listed_;  // names that scratch gets from the plan
  std::vector<Glob> sources_;
  std::vector<Glob> results_;
  Strings arrivals_;  // of the inputs in scratch, as typed
  std::vector<Glob> excluded_;
  std::deque<std::string> waiting_;
  std::set<std::string> seen_;
  int scripts_ = 0;
  Weight taken_;
  Implied found_;
};

}  // namespace

Implied implied_inputs(const PathHints& path_hints, const Plan& plan,
                       const Environment& environment, const std::string& origin) {
  return Finder(plan, environment, origin).run(path_hints);
}

std::string too_large_to_stage(const Strings& paths) {
  return text(
      "the script names {}{}, too large to stage automatically (the limit is {} files and {}); if "
      "the job reads it, add it to --stage-in",
      excerpt(paths[0]), paths.size() > 1 ? text(" and {} more", paths.size() - 1) : "",
      kMostImpliedFiles, format_size(kMostImpliedBytes));
}

Result<> check_stays_inside(const PathHints& path_hints) {
  if (path_hints.above.empty()) return {};
  return fail(
      "the job uses {}, but it starts in scratch, where .. does not lead to the directory above "
      "the origin; write "
      "$STAGE_ORIGIN/{} instead, or submit from the directory above",
      excerpt(path_hints.above), path_hints.above);
}

}  // namespace stagehand
