#include "stage/checkpoint/previous.hpp"

#include <unistd.h>

#include "sync/keep.hpp"
#include "sys/path.hpp"

namespace stagehand {

std::string Previous::path_for(std::string_view name) const {
  return join_path(join_path(context_.origin, "previous-" + context_.job), name);
}

std::string_view Previous::doubt(std::string_view name, const FileInfo& version,
                                 const FileInfo& before) const {
  if (version.size < before.size) return "is smaller";
  if (!events_.knows(fact::sound(name, version)))
    return "was closed while the job was being stopped, or while the disk was full";
  return events_.knows(fact::failed()) ? "is from a job that failed" : "";
}

void Previous::drop(std::string_view name) const {
  unlink(path_for(name).c_str());
  while (!name.empty() && rmdir(path_for(name = parent_path(name)).c_str()) == 0) {
  }
}

Result<> Previous::keep(std::string_view name, const FileInfo& next, bool is_last) const {
  const std::string path = join_path(context_.origin, name);
  const std::string kept = path_for(name);
  const auto saved = info_of(path, Links::keep);
  if (!next.is_regular() || !saved || !saved->is_regular()) return {};
  if (const auto older = info_of(kept, Links::keep)) {
    if (older->same_file(*saved) || !doubt(name, *saved, *older).empty()) return {};
    drop(name);
  }
  // A program that renames has finished the file, as far as it knows.
  const bool is_renamed = events_.knows(fact::renamed(name, next));
  const bool is_in_doubt = is_renamed ? next.size < saved->size - saved->size / 10 ||
                                            !events_.knows(fact::sound(name, next))
                                      : !doubt(name, next, *saved).empty();
  if (!is_in_doubt && (is_renamed || is_last)) return {};
  const auto linked =
      make_private(path_for(""), parent_path(name)).and_then([&](const Dir& holder) -> Result<> {
        const std::string own(base_name(name));
        return TRY(Dir::open(std::string(parent_path(path)))).link(own, holder, own);
      });
  if (linked) return {};
  const int code = linked.error().code;
  drop(name);
  // Without hard links, and where the directory takes no new name, it is as it would be unstaged.
  if (!is_in_doubt || code == EPERM || code == EOPNOTSUPP || code == EXDEV || code == EACCES)
    return {};
  return cannot("keep the previous version of the checkpoint", path, code);
}

Strings Previous::settle(const Index& index) const {
  Strings notes;
  if (!is_directory(path_for(""))) return notes;
  index.for_each("", [&](const IndexEntry& entry) {
    const std::string& name = entry.name;
    const bool is_gone = !entry.remote.exists();
    const bool may_have_one = entry.path.empty() && (is_gone || entry.has(IndexEntry::kDisposable));
    const auto older = may_have_one ? info_of(path_for(name), Links::keep) : fail("none");
    if (!older || !older->is_regular()) return;
    const auto saved = info_of(join_path(context_.origin, name), Links::keep);
    // A checkpoint that this run did not write was judged by the run that did.
    if (entry.round == 0 && saved && !saved->same_file(*older)) return;
    const std::string_view why =
        saved && !saved->same_file(*older) ? doubt(name, *saved, *older) : "";
    if (why.empty() && (saved || is_gone)) drop(name);
    if (!why.empty())
      notes.push_back(text("the checkpoint {} {}, so the one before it is kept as {}", name, why,
                           path_for(name)));
  });
  return notes;
}

}  // namespace stagehand
