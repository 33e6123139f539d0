#include "sync/interrupted.hpp"

#include "sync/scan.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {
namespace {

Result<> remove_leftovers(const Pair& pair, const std::string& name) {
  const auto directory = Dir::open(join_path(pair.remote, name));
  const std::string& token = pair.owner.token;
  for (const auto& inner : directory.and_then(&Dir::names).value_or(Strings{})) {
    const bool is_own = is_our_temporary(inner) &&
                        (inner.starts_with(text("{}{}-", kTemporaryPrefix, token)) ||
                         directory->read_link(inner).value_or("").starts_with(token + "."));
    if (is_own) TRY(remove_tree(*directory, inner));
  }
  return {};
}

// The local file that it was made from is not known any more.
Result<> enter_if_arrived(Pair& pair, const IndexEntry& intent) {
  const std::string path = pair.destination_of(intent);
  const auto there = TRY(look_at_remote(path));
  const bool has_arrived =
      there && (there->is_directory()
                    ? intent.has(IndexEntry::kMaking) && !intent.local.exists()
                    : there->size == intent.next_size && there->modified == intent.next_modified);
  if (!has_arrived) return {};
  const auto here = TRY(look_at_local(pair.local_path(intent.name)));
  IndexEntry entry{.name = intent.name,
                   .local = {.mode = there->mode},
                   .remote = Stamp::of(*there),
                   .flags = IndexEntry::kDisposable,
                   .round = 1};
  pair.index.put(entry.set(IndexEntry::kDeleted, !here));
  return {};
}

}  // namespace

Result<> begin_pass(Pair& pair, Moves& moves) {
  IndexEntry pass = pair.index.find("", kIntentPath);
  const bool has_moved = TRY(enter_interrupted_moves(pair, moves.was_final));
  if (pass.has(IndexEntry::kBegun)) {
    Problems problems;
    pair.index.for_each("", [&](const IndexEntry& entry) {
      if (!entry.path.empty() || entry.has(IndexEntry::kPassthrough)) return;
      const bool is_intent = entry.next_modified != 0 || entry.has(IndexEntry::kMaking);
      auto done = is_intent ? enter_if_arrived(pair, entry) : Result<>{};
      if (done && (entry.remote.is_directory() || entry.has(IndexEntry::kMaking)))
        done = remove_leftovers(pair, entry.name);
      if (!done) problems.add(done.error());
    });
    TRY(problems.result());
    TRY(pair.index.load());
  }
  if (has_moved || pass.has(IndexEntry::kBegun))
    moves = TRY(find_moves_again(pair.index, pair.local, moves));
  pair.index.put(pass.set(IndexEntry::kBegun));
  best_effort(pair.index.flush());
  return {};
}

void end_pass(Pair& pair) { pair.index.put({"", kIntentPath}); }

}  // namespace stagehand
