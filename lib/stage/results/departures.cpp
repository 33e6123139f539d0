#include "stage/results/departures.hpp"

#include <algorithm>

#include "stage/canary.hpp"
#include "stage/checkpoint/rotation.hpp"
#include "stage/results/removals.hpp"
#include "stage/shown.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

bool is_removable(const Placed& placed) {
  return placed.role == Placed::Role::provisional || placed.role == Placed::Role::checkpoint;
}

Result<> move_aside(const Context& context, const Placed& placed, Books& books) {
  const auto there = TRY(if_present(fresh_info_of(placed.path, Links::keep)));
  const bool is_same =
      there && (placed.there.is_directory() ? there->is_directory() : is_as_placed(*there, placed));
  const std::string aside =
      text("replaced-{}/{}/{}", context.job, books.placements.size(), placed.name);
  const std::string path = join_path(context.origin, aside);
  const auto add = [&](const std::string& name, const FileInfo& info) {
    books.ledger.add({name, join_path(context.origin, name), Placed::Role::provisional, 0, info});
  };
  if (is_same) {
    const Dir holder = TRY(Dir::make(std::string(parent_path(path))));
    for (auto above = parent_path(aside); !above.empty(); above = parent_path(above))
      add(std::string(above), {.mode = S_IFDIR});
    const std::string name(base_name(path));
    TRY(TRY(Dir::open(std::string(parent_path(placed.path)))).rename_new(name, holder, name));
    add(aside, placed.there.is_directory() ? placed.there : TRY(holder.fresh_info(name)));
  }
  books.ledger.add({placed.name, placed.path, Placed::Role::gone});
  const std::string inside = placed.name + "/";
  for (auto inner = books.placements.lower_bound(inside);
       inner != books.placements.end() && inner->first.starts_with(inside); ++inner) {
    if (is_same && is_removable(inner->second))
      add(join_path(aside, inner->first.substr(inside.size())), inner->second.there);
    books.ledger.add({inner->first, inner->second.path, Placed::Role::gone});
    inner->second.role = Placed::Role::gone;
  }
  return {};
}

}  // namespace

Result<> clear_the_way(const Job& job, Books& books) {
  const Dir copy = TRY(Dir::open(job.workspace.scratch()));
  return follow_shown(job.workspace, [&](const Strings& wanted) -> Result<> {
    books.placements = books.ledger.read();
    bool has_moved = false;
    for (const auto& [name, placed] : books.placements) {
      if (!is_removable(placed)) continue;
      const auto here = copy.info(name);
      if (!here) books.missing.insert(name);
      if (!here || (here->is_directory() == placed.there.is_directory() && !has(wanted, name)))
        continue;
      TRY(move_aside(job.context(), placed, books));
      has_moved = true;
    }
    if (has_moved) books.placements = books.ledger.read();
    return {};
  });
}

Result<Strings> settle_shown(const Job& job) {
  if (auto names = TRY(shown_names(job.workspace))) return std::move(*names);
  Books books(job.workspace);
  TRY(clear_the_way(job, books));
  return TRY(shown_names(job.workspace)).value_or(Strings{});
}

void settle_missing(const Workspace& workspace, Books& books) {
  constexpr const char* file = "missing";
  const Dir& work = workspace.directory();
  if (work.contains(file)) {
    const Strings first = Fields::decode_line(work.read(file, kGibibyte).value_or(""), file)
                              .value_or(Fields{})
                              .all("name");
    books.missing = {first.begin(), first.end()};
    return;
  }
  const std::string line =
      Fields().add_all("name", {books.missing.begin(), books.missing.end()}).encode() + "\n";
  best_effort(replace_file(work, file, line, 0600, Durability::cached));
}

std::vector<Placed> departed(const Job& job, const DeliveryRule& rule, const Placements& placements,
                             const std::set<std::string>& missing, bool is_busy) {
  const std::string scratch = job.workspace.scratch();
  const bool is_in_place = job.context().layout.is_in_place();
  const auto is_in_scratch = [&](std::string_view name) {
    const auto info = info_of(join_path(scratch, name), Links::keep);
    return info || (info.error().code != ENOENT && info.error().code != ENOTDIR);
  };
  const auto is_checkpoint = [](const auto& one) {
    return one.second.role == Placed::Role::checkpoint && !one.second.there.is_directory();
  };
  // In place, a job that has ended meant every removal. Otherwise one that has cleared out its
  // checkpoints leaves the last save as it is.
  const bool takes_all = is_in_place && !rule.job_is_running && !is_busy;
  const bool is_cleared = !takes_all && std::ranges::any_of(placements, is_checkpoint) &&
                          std::ranges::none_of(placements, [&](const auto& one) {
                            return is_checkpoint(one) && is_in_scratch(one.first);
                          });
  const bool takes_others = (is_in_place && !rule.job_is_running) || (!is_cleared && !is_busy);
  std::vector<Placed> gone =
      takes_all ? std::vector<Placed>{} : rotated_away(placements, is_in_scratch);
  for (const auto& [name, placed] : placements) {
    const bool may_go =
        placed.role == Placed::Role::checkpoint ? takes_all : takes_others && is_removable(placed);
    if (may_go && !is_in_scratch(name)) gone.push_back(placed);
  }
  if (!is_in_place) return gone;
  const std::string aside = "replaced-" + job.context().job;
  std::erase_if(gone, [&](const Placed& placed) {
    return !missing.contains(placed.name) && !path_below(aside, placed.name);
  });
  if (!canary_lives(job.workspace)) gone.clear();
  return gone;
}

}  // namespace stagehand
