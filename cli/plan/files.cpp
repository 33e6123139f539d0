#include "cli/plan/files.hpp"

#include <algorithm>

#include "plan/placeholders.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/in/inputs.hpp"
#include "sys/path.hpp"
#include "sys/units.hpp"

namespace stagehand::cli {
namespace {

constexpr int kListers = 32;

bool is_remote(const std::string& pattern) { return pattern.starts_with("s3://"); }

bool awaits_the_job(const std::string& pattern, const Environment& environment) {
  return std::ranges::any_of(placeholder_variables(pattern), [&](const std::string& name) {
    // These two have a stand-in whenever they are unset.
    if (name == "SLURM_JOB_USER" || name == "SLURM_ARRAY_TASK_ID") return false;
    return name.starts_with("SLURM") && has({"", "JOBID", "NODE"}, environment.get(name));
  });
}

class Planner {
 public:
  Planner(const Plan& plan, const Places& places, Remarks& remarks)
      : places_(places), remarks_(remarks) {
    context_.plan = plan;
  }

  std::vector<Move> inputs() {
    std::vector<Move> moves;
    std::vector<Route> together;
    for (const auto& spec : context_.plan.inputs) {
      if (is_remote(spec.source) || awaits_the_job(spec.source, places_.environment)) {
        moves.push_back({filled(spec.source), in_scratch(filled(spec.destination)), spec.flags});
        continue;
      }
      std::vector<Route> routes = routes_of(spec);
      for (auto& route : routes) {
        route.tag = static_cast<int>(moves.size());
        // An archive's members go there, not the archive, so several may share the place.
        const bool unpacks = spec.has_flag("unpack");
        moves.push_back({from_origin(route.source),
                         unpacks ? in_scratch(filled(spec.destination)) : route.destination,
                         spec.flags});
        if (unpacks) route.destination = in_scratch(text("{}/archive", route.tag));
      }
      together.insert(together.end(), routes.begin(), routes.end());
    }
    return measured(together, std::move(moves));
  }

  std::vector<Move> results() {
    std::vector<Move> moves;
    for (const auto& spec : context_.plan.results) {
      const bool is_known =
          !is_remote(spec.destination) && !awaits_the_job(spec.typed(), places_.environment);
      if (const auto wanted = fill_spec(spec, Direction::out, places_); is_known && !wanted) {
        find("result", text("result {}: {}", excerpt(spec.typed()), wanted.error().message));
      }
      const std::string to = filled(spec.destination);
      moves.push_back(
          {filled(spec.source), is_remote(to) ? to : join_path(places_.origin, to), spec.flags});
    }
    return moves;
  }

  std::vector<Move> restored() {
    std::vector<Move> moves;
    std::vector<Route> routes;
    for (const auto& spec : checkpoint_specs(context_.plan)) {
      if (awaits_the_job(spec.source, places_.environment)) continue;
      const auto matches = fill_spec(spec, Direction::out, places_).and_then([&](const Wanted& w) {
        return w.source.find(places_.origin);
      });
      if (!matches) {
        find("checkpoint",
             text("checkpoint {}: {}", excerpt(spec.source), matches.error().message));
      }
      for (const auto& match : matches.value_or(Strings{})) {
        const std::string path = join_path(places_.origin, match);
        if (!info_of(path)) continue;
        routes.push_back({path, in_scratch(match), Links::follow, static_cast<int>(moves.size())});
        moves.push_back({match, in_scratch(match)});
      }
    }
    return measured(routes, std::move(moves));
  }

 private:
  void find(std::string kind, std::string message) {
    if (std::ranges::count(remarks_.findings, message, &Remark::message) > 0) return;
    remarks_.findings.push_back({std::move(kind), std::move(message)});
  }

  [[nodiscard]] std::string filled(const std::string& pattern) const {
    return unescape_pattern(fill_placeholders(pattern, places_.environment).value_or(pattern));
  }

  [[nodiscard]] std::string in_scratch(const std::string& path) const {
    return path_below(places_.scratch, path) ? path : join_path(places_.scratch, path);
  }

  [[nodiscard]] std::string from_origin(const std::string& path) const {
    const std::string_view shown = path_below(places_.origin, path).value_or(path);
    return std::string(shown.empty() ? "." : shown);
  }

  std::vector<Route> routes_of(const Spec& spec) {
    const auto routes = input_routes({spec}, places_);
    if (!routes) {
      find("input", routes.error().message);
    } else if (routes->empty()) {
      remarks_.notes.push_back(
          {"optional", text("optional input {} matches nothing", excerpt(filled(spec.source)))});
    }
    return routes.value_or(std::vector<Route>{});
  }

  // A route's tag is the place of its move. Those that the excludes leave out are dropped.
  std::vector<Move> measured(const std::vector<Route>& routes, std::vector<Move> moves) {
    const auto inputs = list_inputs(routes, context_, places_, kListers);
    if (!inputs) {
      find("listing", inputs.error().message);
      return moves;
    }
    for (const auto& route : inputs->routes) moves[route.tag].totals.emplace();
    for (const auto& folder : inputs->listing.folders) {
      Totals totals = moves[folder.tag].totals.value_or(Totals{});
      for (const auto& entry : folder.entries) totals.add(entry.info);
      moves[folder.tag].totals = totals;
    }
    for (const auto& path : inputs->listing.special) {
      remarks_.notes.push_back(
          {"special", text("{} is not staged: it is a socket, FIFO or device", path)});
    }
    for (const auto& route : routes) {
      Move& move = moves[route.tag];
      const bool is_repeat = move.totals && move.totals->files == 0 && !is_directory(route.source);
      if (!move.totals || is_repeat) move.source.clear();
    }
    std::erase_if(moves, [](const Move& move) { return move.source.empty(); });
    return moves;
  }

  Context context_;
  const Places& places_;
  Remarks& remarks_;
};

}  // namespace

PlannedFiles planned_files(const Plan& plan, const Places& places, Remarks& remarks) {
  Planner planner(plan, places, remarks);
  PlannedFiles files{planner.inputs(), {}, planner.results(), planner.restored()};
  for (const auto& move : files.inputs) files.totals += move.totals.value_or(Totals{});
  if (plan.scratch_size > 0 && files.totals.bytes > plan.scratch_size) {
    remarks.notes.push_back(
        {"size", text("the inputs take {}, more than --stage-scratch asks for ({})",
                      format_size(files.totals.bytes), format_size(plan.scratch_size))});
  }
  return files;
}

}  // namespace stagehand::cli
