#include "stage/in/extent.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "copy/pool.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/selection.hpp"
#include "store/view.hpp"

namespace stagehand {

namespace {

constexpr size_t kShare = 128;
constexpr size_t kMostEntriesNamed = 3;

class Measurer {
 public:
  Measurer(const Context& context, const std::string& copy, const Strings& apart,
           const StageSettings& budget, int threads)
      : context_(context), copy_(copy), apart_(apart), budget_(budget), pool_(threads) {}

  Result<CopyExtent> run() {
    for (const auto& pattern : context_.plan.excludes)
      excludes_.emplace(pattern, TRY(Excludes::compile({pattern}, context_.environment)));
    top_ = TRY(fresh_info_of(context_.origin));
    read_directory("", top_);
    pool_.finish();
    TRY(Result<>(obstacle_));
    TRY(check_limits());
    for (const auto& pattern : context_.plan.excludes) {
      // The directory may lie in another that is excluded.
      if (!has(matched_, pattern) &&
          !is_directory(join_path(context_.origin, unescape_pattern(pattern))))
        return fail("--stage-exclude names {}, which is not an existing directory",
                    excerpt(pattern));
    }
    if (extent_.passthroughs.size() > kMostPassthroughs)
      return fail("--stage-exclude names more than {} directories", kMostPassthroughs);
    std::ranges::sort(extent_.listing.folders, {}, &Folder::source);
    std::ranges::sort(extent_.passthroughs, {}, &Passthrough::name);
    return std::move(extent_);
  }

 private:
  // The name at the top that a name is counted under.
  static std::string entry_of(const std::string& name, const FileInfo& info) {
    return name.substr(0, name.find('/')) + (holds(name, "/") || info.is_directory() ? "/" : "");
  }

  // A huge directory is not read to its end.
  [[nodiscard]] bool is_settled() const {
    return !obstacle_ || spent_.files > budget_.max_files + kMostPassthroughs;
  }

  void read_directory(const std::string& name, const FileInfo& info) {
    Strings names;
    const std::string path = join_path(context_.origin, name);
    const std::string entry = entry_of(name, info);
    const auto visit = [&](const char* inner, const auto& /*is_directory*/) {
      const std::lock_guard lock(mutex_);
      if (std::string_view(inner).starts_with(kClaimPrefix))
        extent_.claims.push_back(join_path(path, inner));
      if (is_our_temporary(inner) || inner == resume_list_name(context_)) return true;
      names.emplace_back(inner);
      ++spent_.files;
      ++entries_[entry].files;
      return !is_settled();
    };
    const auto read = Dir::open(path).and_then([&](const Dir& one) { return one.for_each(visit); });
    const std::lock_guard lock(mutex_);
    if (!read && obstacle_) obstacle_ = read;
    Folder& folder =
        extent_.listing.folders.emplace_back(Folder{path, join_path(copy_, name), info});
    for (size_t first = 0; first < names.size() && !is_settled(); first += kShare) {
      const auto share = std::span(names).subspan(first, std::min(kShare, names.size() - first));
      pool_.submit([this, &folder, name, some = Strings(share.begin(), share.end())] {
        const auto examined = examine(folder, name, some);
        const std::lock_guard guard(mutex_);
        if (!examined && obstacle_) obstacle_ = examined;
      });
    }
  }

  Result<> examine(Folder& folder, const std::string& holder, const Strings& names) {
    const Dir directory = TRY(Dir::open(folder.source));
    for (const auto& own : names) {
      const auto info = TRY(if_present(directory.info(own)));
      if (!info) continue;
      const std::string name = join_path(holder, own);
      const bool is_passthrough = TRY(stays_real(name, *info));
      const std::lock_guard lock(mutex_);
      if (is_settled()) break;
      if (is_passthrough) {
        extent_.passthroughs.push_back({name, info->is_directory()});
        --spent_.files;
      } else if (info->is_directory()) {
        pool_.submit([this, name, inner = *info] { read_directory(name, inner); });
      } else {
        folder.entries.push_back({own, *info});
        spent_.bytes += info->is_regular() ? info->size : 0;
        entries_[entry_of(name, *info)].bytes += info->is_regular() ? info->size : 0;
      }
    }
    return {};
  }

  // Gives whether the real file is mounted in the copy.
  Result<bool> stays_real(const std::string& name, const FileInfo& info) {
    const std::string path = join_path(context_.origin, name);
    if (base_name(name) == ".git") return fail("it would have to copy the git repository {}", path);
    bool is_excluded = false;
    for (const auto& [pattern, exclude] : excludes_) {
      if (!exclude.match(name) && !exclude.match(path)) continue;
      // A link is copied as it is, and leads to the real directory if that lies elsewhere.
      if (!is_directory(path) ||
          (info.is_link() && path_below(context_.origin, resolved_path(path))))
        return fail("--stage-exclude names {}, which is not a directory", path);
      is_excluded = true;
      const std::lock_guard lock(mutex_);
      add_once(matched_, pattern);
    }
    if (info.is_link()) return false;
    if (is_excluded || has(context_.slurm_files, path) || has(apart_, path)) return true;
    TRY(check_copyable(path, info));
    return false;
  }

  // A copy is the user's own, on one file system.
  [[nodiscard]] Result<> check_copyable(const std::string& path, const FileInfo& info) const {
    if (!info.is_directory() && !info.is_regular())
      return fail("{} is a socket, FIFO or device", path);
    const char* remedy = info.is_directory() ? "; name it in --stage-exclude" : "";
    if (info.is_directory() && info.device != top_.device)
      return fail("{} is on another file system{}", path, remedy);
    if (info.owner != user_ && (info.is_directory() || access(path.c_str(), W_OK) == 0))
      return fail("{} belongs to someone else{}", path, remedy);
    const mode_t needed = info.is_directory() ? 0500 : 0400;
    if (info.owner == user_ ? (info.mode & needed) != needed : access(path.c_str(), R_OK) != 0)
      return fail("you cannot read {}{}", path, remedy);
    return {};
  }

  [[nodiscard]] Result<> check_limits() const {
    const bool has_too_many = std::cmp_greater(spent_.files, budget_.max_files);
    if (!has_too_many && spent_.bytes <= budget_.max_size) return {};
    std::multimap<uint64_t, std::string, std::greater<>> by_size;
    for (const auto& [entry, totals] : entries_)
      by_size.emplace(has_too_many ? totals.files : totals.bytes, entry == "/" ? "./" : entry);
    Strings largest;
    for (const auto& [size, entry] : by_size) {
      if (size == 0 || largest.size() == kMostEntriesNamed) break;
      largest.push_back(text("{} ({}{})", entry, is_settled() ? "at least " : "",
                             has_too_many ? count_of(size, "file") : format_size(size)));
    }
    return fail(
        "{} has more than the site lets --stage copy ({} files, {}), most of it in {}; name what "
        "the job only reads in --stage-data, and other large directories in --stage-exclude, or "
        "choose the inputs with --stage-in",
        context_.origin, budget_.max_files, format_size(budget_.max_size), join(largest, ", "));
  }

  const Context& context_;
  const std::string& copy_;
  const Strings& apart_;
  const StageSettings& budget_;
  uid_t user_ = geteuid();
  std::map<std::string, Excludes> excludes_;  // by pattern
  FileInfo top_;
  std::mutex mutex_;  // for all that follows
  Result<> obstacle_;
  Strings matched_;  // patterns
  Totals spent_;
  std::map<std::string, Totals> entries_;
  CopyExtent extent_;
  Pool pool_;
};

}  // namespace

Result<CopyExtent> extent_of(const Context& context, const std::string& copy, const Strings& apart,
                             const StageSettings& budget, int threads) {
  return Measurer(context, copy, apart, budget, threads).run();
}

}  // namespace stagehand
