#include "stage/in/skeleton.hpp"

#include <algorithm>
#include <mutex>

#include "copy/pool.hpp"
#include "stage/records.hpp"
#include "stage/selection.hpp"
#include "sync/recorder.hpp"

namespace stagehand {
namespace {

// A directory with more names is data, and is not searched.
constexpr size_t kMostNames = 1000;

// Level by level, so that the limit costs the deepest. Hidden directories, such as .git, are not
// searched.
Strings empty_directories(const std::string& origin, Strings level, const Job& job) {
  Strings empty;
  std::mutex mutex;
  Pool pool(std::min(job.threads({{origin, origin}}), 32));
  for (size_t left = kMostSkeletonDirectories; !level.empty() && left > 0;) {
    std::erase_if(level, [](const std::string& name) { return base_name(name).starts_with('.'); });
    std::ranges::sort(level);
    level.resize(std::min(level.size(), left));
    left -= level.size();
    for (const auto& name : std::exchange(level, {})) {
      pool.submit([&, name] {
        Strings inner;
        size_t count = 0;
        const auto listed = Dir::open(join_path(origin, name)).and_then([&](const Dir& directory) {
          return directory.for_each([&](const char* entry, const auto& is_directory) {
            if (is_directory()) inner.push_back(join_path(name, entry));
            return ++count <= kMostNames;
          });
        });
        const std::lock_guard lock(mutex);
        if (listed && count == 0) empty.push_back(name);
        if (count <= kMostNames) level.insert(level.end(), inner.begin(), inner.end());
      });
    }
    pool.finish();
  }
  return empty;
}

}  // namespace

FileInfo stand_in(const std::string& origin, const std::string& path) {
  const FileInfo own = info_of(origin).value_or(FileInfo{});
  if (!own.is_directory()) return {};
  chmod(path.c_str(), (own.mode & 01777U) | S_IRWXU);
  copy_default_acl(origin, path);
  return own;
}

Result<> make_skeleton(const Job& job) {
  const Context& context = job.context();
  const Dir scratch = TRY(Dir::open(job.workspace.scratch()));
  TRY(Dir::make(scratch.path_of(context.layout.temporary), 0700));
  Strings names = Dir::open(context.origin).and_then(&Dir::directory_names).value_or(Strings{});
  std::erase_if(names, [&](const std::string& name) {
    return is_our_temporary(name) || join_path(context.origin, name) == scratch.path();
  });
  Strings unstaged = names;
  std::erase_if(unstaged, [&](const std::string& name) {
    return scratch.info(name).value_or(FileInfo{}).is_link();
  });
  for (auto& name : empty_directories(context.origin, unstaged, job))
    names.push_back(std::move(name));

  Index index(index_path(job.workspace));
  Recorder recorder(index, scratch.path(), context.origin);
  for (const auto& name : names) {
    std::string way;
    for (const auto& part : split(name, "/")) {
      way = join_path(way, part);
      if (scratch.make_child(way, 0777)) {
        recorder.add_directory(scratch.path_of(way),
                               stand_in(join_path(context.origin, way), scratch.path_of(way)));
      } else if (!scratch.info(way).value_or(FileInfo{}).is_directory()) {
        break;
      }
    }
  }
  copy_default_acl(context.origin, scratch.path());
  return recorder.flush();
}

}  // namespace stagehand
