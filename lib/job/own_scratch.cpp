#include "job/own_scratch.hpp"

#include <unistd.h>

#include "stage/migration.hpp"
#include "stage/records.hpp"
#include "stage/room.hpp"
#include "store/stores.hpp"
#include "sync/moves.hpp"
#include "sync/scan.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

// The name in a shared /tmp may be someone else's, or a later run's, by now.
Result<std::optional<Dir>> parent_of_scratch(const Workspace& workspace) {
  const std::string& path = workspace.context.layout.scratch;
  if (workspace.context.layout.scratch_owner == ScratchOwner::root ||
      !TRY(workspace.has_scratch()) || workspace.whole_scratch() != path)
    return std::nullopt;
  return TRY(Dir::open(std::string(parent_path(path))));
}

// Across file systems. Untouched inputs stay behind, since they can be had again.
Result<uint64_t> copy_to_hold(const Job& job) {
  const Workspace& workspace = job.workspace;
  const std::string& scratch = workspace.context.layout.scratch;
  const std::string results = workspace.scratch();
  const std::string partial = "holding";
  Index index(index_path(workspace));
  // Without an index, everything is kept.
  const bool is_known = load_index(workspace, index).has_value();
  // What stays behind must not be taken for something that the job deleted.
  if (is_known && workspace.context.layout.is_in_place()) {
    TRY(find_moves(index, results, false));
    TRY(index.flush());
  }
  const auto is_untouched = [&](std::string_view name, const Found& found) {
    const auto input =
        is_known && !name.empty() ? input_entry(index, name, found.info) : std::nullopt;
    // A checkpoint that stayed behind would seem to have been rotated away.
    if (input && input->has(IndexEntry::kDisposable) && !workspace.context.layout.is_in_place())
      return false;
    return input &&
           (input->has(IndexEntry::kPassthrough) ||
            (!found.info.is_directory() && !changed_in_secret(*input, found.source, found.info)));
  };
  const auto choose = [&](const Found& found) {
    const Context& context = workspace.context;
    const auto name = path_below(results, found.source).value_or("");
    if (context.layout.is_in_place() &&
        found.source == join_path(scratch, context.layout.temporary))
      return Choice::leave;
    const bool temporary = context.layout.is_temporary(name) && context.plan.results.empty() &&
                           context.at_exit.empty();
    return temporary || context.layout.is_sites(path_below(scratch, found.source).value_or("")) ||
                   is_untouched(name, found)
               ? Choice::leave
               : Choice::take;
  };
  Listing listing =
      list_routes({{scratch, workspace.directory().path_of(partial)}}, choose, 4, Access::force);
  TRY(listing.problems.result());
  // slurmd's spool may be on the same disk, and a full one drains the node.
  best_effort(remove_tree(workspace.directory(), partial));
  const FileSystem disk = TRY(file_system_of(workspace.directory()));
  const uint64_t needed = room_for(listing) + std::min(disk.capacity / 10, 2 * kGibibyte);
  if (disk.free < needed) return needed;
  Meter meter;
  const CopyOptions options{.threads = 8, .token = workspace.token(), .access = Access::force};
  if (const auto copied = copy_listing(listing, options, meter).problems.result(); !copied) {
    best_effort(remove_tree(workspace.directory(), partial));
    return Failure(copied.error());
  }

  TRY(workspace.directory().rename(partial, workspace.directory(), kHeldName));
  TRY(workspace.directory().sync());
  return 0;
}

Result<> throw_out(const Workspace& workspace, const Dir& parent) {
  if (workspace.context.layout.is_given)
    return Dir::open(workspace.context.layout.scratch).and_then(remove_contents);
  const std::string name(base_name(workspace.context.layout.scratch));
  const std::string aside = text("{}{}", kTemporaryPrefix, workspace.token());
  if (!parent.rename(name, parent, aside)) return remove_tree(parent, name);
  const std::string& root = parent.path();
  run_detached(
      [&] {
        best_effort(Dir::open(root).and_then([&](const Dir& d) { return remove_tree(d, aside); }));
      },
      200ms);
  return {};
}

}  // namespace

Result<std::string> make_own_scratch(const std::string& root, const Context& context) {
  const Dir directory = TRY(Dir::open(root));
  Result<> made;
  // A script may clear out ROOT/JOBID, which must then not hold the copy of its directory.
  const Strings endings = context.layout.is_in_place()
                              ? Strings{"." + random_token()}
                              : Strings{"", "." + context.node, "." + random_token()};
  for (const auto& ending : endings) {
    made = directory.make_child(context.job + ending, 0700);
    if (made) return directory.path_of(context.job + ending);
    if (made.error().code != EEXIST) break;
  }
  return Failure(made.error());
}

Result<> remove_own_scratch(const Workspace& workspace) {
  const auto parent = TRY(parent_of_scratch(workspace));
  return parent ? throw_out(workspace, *parent) : Result<>{};
}

Result<uint64_t> move_scratch_to_store(const Job& job) {
  const Workspace& workspace = job.workspace;
  const auto parent = TRY(parent_of_scratch(workspace));
  if (!parent) return 0;
  const std::string name(base_name(workspace.context.layout.scratch));
  if (parent->rename(name, workspace.directory(), kHeldName)) {
    TRY(workspace.directory().sync());
    return 0;
  }
  const uint64_t lacking = TRY(copy_to_hold(job));
  if (lacking == 0) TRY(throw_out(workspace, *parent));
  return lacking;
}

}  // namespace stagehand
