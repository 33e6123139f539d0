#include "stage/in/extent.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>

#include "copy/pool.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/selection.hpp"
#include "store/view.hpp"

namespace stagehand {

namespace {

constexpr size_t kShare = 128;
// With more of its directories past the budget, a directory is data, and shows through whole.
constexpr int kMostLeftOut = 8;

struct Candidate {
  std::string name;
  FileInfo info;
  std::vector<Entry> entries{};
  bool fits = true;
  Totals totals{};
};

class Measurer {
 public:
  Measurer(const Context& context, const std::string& copy, const StageBudget& budget, int threads)
      : context_(context), copy_(copy), budget_(budget), pool_(threads) {}

  Result<CopyExtent> run() {
    excludes_ = TRY(Excludes::compile(context_.plan.excludes, context_.environment));
    top_ = TRY(fresh_info_of(context_.origin));
    for (std::vector<Candidate> level{{"", top_}}; !level.empty();) {
      read_names(level);
      examine(level);
      std::ranges::stable_sort(level, {}, [](const Candidate& one) { return one.totals.weight(); });
      for (auto& candidate : std::exchange(level, {})) {
        if (candidate.fits && spend(candidate.totals)) {
          take(candidate, level);
        } else if (candidate.name.empty()) {
          TRY(Dir::open(context_.origin).and_then([](const Dir& top) {
            return top.open_file(".", O_RDONLY);
          }));
          return fail(
              "the files at the top of {} are more than the site lets --stage copy ({} files, {}); "
              "move the large ones into a directory, or name them in --stage-exclude",
              context_.origin, budget_.max_files, format_size(budget_.max_size));
        } else {
          extent_.shown.push_back({candidate.name, true});
          ++left_out_[std::string(parent_path(candidate.name))];
        }
      }
    }
    for (const auto& [name, count] : left_out_) {
      if (count > kMostLeftOut && !name.empty()) show_whole(name);
    }
    if (extent_.shown.size() > kMostShown)
      return fail("more than {} names in {} would have to stay on the file server", kMostShown,
                  context_.origin);
    std::ranges::sort(extent_.shown, {}, &Shown::name);
    return std::move(extent_);
  }

 private:
  // A huge directory is not read to its end, nor are all of many large ones.
  void read_names(std::vector<Candidate>& level) {
    const uint64_t most = budget_.max_files - spent_.files + kMostShown;
    std::atomic<uint64_t> read = 0;
    for (auto& candidate : level) {
      pool_.submit([&] {
        const auto directory = read < 8 * most
                                   ? Dir::open(join_path(context_.origin, candidate.name))
                                   : fail("enough");
        candidate.fits =
            directory && directory->for_each([&](const char* name, const auto& /*is_directory*/) {
              if (!is_our_temporary(name) && name != resume_list_name(context_))
                candidate.entries.push_back({name, {}});
              return candidate.entries.size() <= most;
            });
        read += candidate.entries.size();
      });
    }
    pool_.finish();
    std::ranges::stable_sort(level, {}, [](const Candidate& one) { return one.entries.size(); });
    for (uint64_t sum = 0; auto& candidate : level) {
      if ((sum += candidate.entries.size()) > most) candidate.fits = false;
      if (!candidate.fits) candidate.entries.clear();
    }
  }

  void examine(std::vector<Candidate>& level) {
    std::mutex mutex;
    for (auto& candidate : level) {
      for (size_t first = 0; first < candidate.entries.size(); first += kShare) {
        pool_.submit([&, first] {
          const auto directory = Dir::open(join_path(context_.origin, candidate.name));
          for (auto& entry :
               std::span(candidate.entries)
                   .subspan(first, std::min(kShare, candidate.entries.size() - first))) {
            const auto info = directory ? directory->info(entry.name) : Failure(directory.error());
            entry.info = info.value_or(FileInfo{});
            const bool is_copied =
                info && !stays_real(join_path(candidate.name, entry.name), *info);
            const std::lock_guard lock(mutex);
            if (is_copied) candidate.totals.add(*info);
            if (!info && info.error().code != ENOENT) candidate.fits = false;
          }
        });
      }
    }
    pool_.finish();
  }

  // A copy would be the user's own, and could not stand for a socket or another's directory.
  [[nodiscard]] bool stays_real(const std::string& name, const FileInfo& info) const {
    if (info.is_link()) return false;
    const std::string path = join_path(context_.origin, name);
    if (excludes_.match(name) || excludes_.match(path) || has(context_.slurm_files, path) ||
        has(context_.layout.environments, path))
      return true;
    if (info.is_directory())
      return base_name(name) == ".git" || info.owner != user_ || info.device != top_.device ||
             (info.mode & 0500U) != 0500;
    if (!info.is_regular()) return true;
    if (info.owner == user_) return (info.mode & S_IRUSR) == 0;
    return access(path.c_str(), R_OK) != 0 || access(path.c_str(), W_OK) == 0;
  }

  bool spend(const Totals& more) {
    if (spent_.files + more.files > static_cast<uint64_t>(budget_.max_files) ||
        spent_.bytes + more.bytes > budget_.max_size)
      return false;
    spent_ += more;
    return true;
  }

  void take(Candidate& candidate, std::vector<Candidate>& next) {
    Folder folder{join_path(context_.origin, candidate.name), join_path(copy_, candidate.name),
                  candidate.info};
    for (auto& entry : candidate.entries) {
      if (entry.info.mode == 0) continue;  // it has gone
      std::string name = join_path(candidate.name, entry.name);
      if (stays_real(name, entry.info)) {
        extent_.shown.push_back({std::move(name), entry.info.is_directory()});
      } else if (entry.info.is_directory()) {
        next.push_back({std::move(name), entry.info});
      } else {
        folder.entries.push_back(std::move(entry));
      }
    }
    extent_.listing.folders.push_back(std::move(folder));
  }

  void show_whole(const std::string& name) {
    const std::string path = join_path(context_.origin, name);
    if (std::erase_if(extent_.listing.folders, [&](const Folder& folder) {
          return path_below(path, folder.source).has_value();
        }) == 0)
      return;
    std::erase_if(extent_.shown,
                  [&](const Shown& shown) { return path_below(name, shown.name).has_value(); });
    extent_.shown.push_back({name, true});
  }

  const Context& context_;
  const std::string& copy_;
  const StageBudget& budget_;
  uid_t user_ = geteuid();
  Excludes excludes_;
  FileInfo top_;
  Totals spent_;
  std::map<std::string, int> left_out_;  // by the directory that holds them
  CopyExtent extent_;
  Pool pool_;
};

}  // namespace

Result<CopyExtent> extent_of(const Context& context, const std::string& copy,
                             const StageBudget& budget, int threads) {
  return Measurer(context, copy, budget, threads).run();
}

}  // namespace stagehand
