#include "stage/results/pushing.hpp"

#include "stage/links.hpp"
#include "sync/scan.hpp"

namespace stagehand {
namespace {

// A script's own rsync would pass over a provisional copy that had its source's time, and might
// then remove the source; and with that the copy would go.
constexpr int64_t kBackdate = 2 * kNanosecondsASecond;

// An input stays in the origin though the job removes it, and so does what "put" has sent.
void mark(const Sources& sources, IndexEntry& entry, const Folder& folder) {
  const DeliveryRule& rule = sources.rule;
  const bool is_in_doubt = (folder.tag & kInDoubt) != 0;
  const bool is_checkpoint = sources.checkpoints.cover(entry.name);
  const bool is_own = !entry.remote.exists() || entry.has(IndexEntry::kDisposable);
  const bool is_disposable =
      sources.job.context().layout.is_in_place()
          ? entry.path.empty()
          : (is_checkpoint && entry.path.empty()) || (rule.is_provisional() && is_own);
  entry
      .set(IndexEntry::kDisposable, is_disposable && !is_in_doubt && rule.elsewhere.empty() &&
                                        !entry.has(IndexEntry::kShared))
      .set(IndexEntry::kRescued, !rule.elsewhere.empty())
      .set(IndexEntry::kRestorable, !is_in_doubt);
  if (rule.is_provisional() && !is_checkpoint) entry.set(IndexEntry::kSavedFile);
}

}  // namespace

Pushing pushing_for(const Sources& sources, const std::vector<Route>& routes, bool may_merge) {
  const Context& context = sources.job.context();
  const DeliveryRule& rule = sources.rule;
  const Places& places = sources.places;
  const bool is_in_place = context.layout.is_in_place();
  Pushing how{.updating = {.is_quick = rule.trigger == Trigger::mirror,
                           .is_provisional = rule.is_provisional(),
                           .may_merge = may_merge,
                           .backdate = rule.is_provisional() && !is_in_place ? kBackdate : 0},
              .updates = rule.elsewhere.empty(),
              .options = {.spent = context.format_2_files()}};
  how.options.rights = [&](const Folder& folder) {
    return Rights{context.umask, rule.elsewhere.empty() && (folder.tag & kRenamed) == 0};
  };
  if (!is_in_place) {
    const bool is_home = rule.elsewhere.empty();
    how.options.relink = [&places, relinker = Relinker(is_home ? routes : std::vector<Route>{}),
                          whole = Route{places.scratch, is_home ? places.origin : rule.elsewhere}](
                             const Folder& folder, const std::string& target) {
      return relinker.outward(folder, target, places.stage_dir, whole);
    };
  }
  how.is_checkpoint = std::bind_front(&Sources::is_checkpoint, &sources);
  how.placing = [&](const Folder& folder, std::string_view name, const FileInfo& info) {
    // Another node may have changed an input of which this one has only the untouched copy.
    return Placing{.may_replace = (folder.tag & kReplaces) != 0,
                   .is_interrupted = sources.events.knows(fact::cut_off(name, info)),
                   .gives_way = context.nodes && input_entry(sources.pair.index, name, info)};
  };
  how.mark = std::bind_front(mark, std::cref(sources));
  return how;
}

}  // namespace stagehand
