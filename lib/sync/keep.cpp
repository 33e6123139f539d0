#include "sync/keep.hpp"

#include <unistd.h>

#include <climits>

#include "sys/path.hpp"

namespace stagehand {
namespace {

Result<> keep_in(Pair& pair, const Dir& directory, const std::string& name, const Dir& keep) {
  for (int attempt = 1;; ++attempt) {
    const std::string kept_name = with_suffix(name, "", attempt);
    Result<> kept = directory.link(name, keep, kept_name);
    if (!kept) kept = directory.rename_new(name, keep, kept_name);
    if (!kept && kept.error().code != EEXIST) return kept;
    // An interrupted try may have made the second name already.
    if (!kept && !TRY(keep.info(kept_name)).same_file(TRY(directory.info(name)))) continue;
    pair.note(text("the older {} is now {}", directory.path_of(name), keep.path_of(kept_name)));
    return keep.sync();
  }
}

}  // namespace

Result<Dir> make_private(const std::string& top, std::string_view below) {
  const Dir directory = TRY(Dir::make(top, 0700));
  const FileInfo info = TRY(info_of(directory.fd(), top));
  if (info.owner != geteuid()) return fail("{} belongs to someone else", top);
  if ((info.mode & (S_IRWXG | S_IRWXO)) != 0) chmod(top.c_str(), 0700);
  return Dir::make(join_path(top, below), 0700);
}

std::string with_suffix(const std::string& name, std::string suffix, int attempt) {
  if (attempt > 1) suffix += text(".{}", attempt);
  return name.substr(0, NAME_MAX - std::min<size_t>(suffix.size(), NAME_MAX / 2)) + suffix;
}

bool is_kept_name(const Pair& pair, std::string_view name) {
  const std::string& job = pair.owner.job;
  return has({"replaced-" + job, "previous-" + job, "unfinished-" + job}, base_name(name)) ||
         holds_any(name, {pair.owner.suffix, ".replaced-" + job});
}

Result<> keep_older(Pair& pair, const Dir& directory, const std::string& name) {
  const std::string folder = "replaced-" + pair.owner.job;
  const auto keep = [&](const Dir& place) { return keep_in(pair, directory, name, place); };
  // One folder at the top holds them all, unless a link or a mount lies between.
  const auto below = path_below(pair.remote, directory.path());
  if (below && !leaves_directory(*below) &&
      info_of(pair.remote).value_or(FileInfo{}).device == TRY(info_of(directory.path())).device &&
      make_private(join_path(pair.remote, folder), *below).and_then(keep))
    return {};
  return make_private(directory.path_of(folder)).and_then(keep);
}

}  // namespace stagehand
