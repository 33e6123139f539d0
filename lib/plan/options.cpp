// The table of options: how each is read into a plan, and written back out.
#include <algorithm>
#include <array>

#include "gpu/models/gpu_models.hpp"
#include "plan/plan.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

// A heterogeneous job replays the command line for each component, so repeats are dropped.
template <class T>
void add_new(std::vector<T>& list, const std::vector<T>& more) {
  for (const auto& item : more) {
    if (std::ranges::find(list, item) == list.end()) list.push_back(item);
  }
}

Strings typed(const std::vector<Spec>& specs) {
  Strings all;
  for (const auto& spec : specs) all.push_back(spec.typed());
  return all;
}

Strings one_if(bool present, std::string value) {
  return present ? Strings{std::move(value)} : Strings{};
}

Result<> apply_scratch(Plan& plan, std::string_view value) {
  plan.names_scratch = true;
  if (!value.empty()) plan.scratch_size = TRY(parse_size(value));
  return {};
}

Strings scratch_values(const Plan& plan) {
  return one_if(plan.names_scratch, plan.scratch_size == 0 ? "" : text("{}B", plan.scratch_size));
}

Result<> apply_in_place(Plan& plan, std::string_view value) {
  const Strings paths = value.empty() ? Strings{""} : TRY(parse_patterns(value));
  if (paths.size() != 1) return fail("it takes one directory");
  plan.in_place = paths[0];
  return {};
}

Result<> apply_environments(Plan& plan, std::string_view value) {
  Strings paths = plan.environments.value_or(Strings{});
  if (!value.empty()) add_new(paths, TRY(parse_patterns(value)));
  plan.environments = std::move(paths);
  return {};
}

Strings environment_values(const Plan& plan) {
  const Strings paths = plan.environments.value_or(Strings{});
  return paths.empty() ? one_if(plan.environments.has_value(), "") : paths;
}

Result<> apply_data(Plan& plan, std::string_view value) {
  const Strings paths = TRY(parse_patterns(value));
  for (const auto& path : paths) {
    if (holds(path, "://"))
      return fail("it takes paths of a file system; use --stage-in for {}", excerpt(path));
  }
  add_new(plan.data, paths);
  return {};
}

Result<> apply_in(Plan& plan, std::string_view value) {
  add_new(plan.inputs, TRY(parse_specs(value, Direction::in)));
  return {};
}

Result<> apply_out(Plan& plan, std::string_view value) {
  for (const auto& spec : TRY(parse_specs(value, Direction::out))) {
    if (lower(spec.typed()) == "none") {
      plan.no_results = true;
    } else {
      add_new(plan.results, {spec});
    }
  }
  if (plan.no_results && !plan.results.empty()) {
    return fail("'none' cannot be combined with results; write ./none for a file of that name");
  }
  return {};
}

Strings out_values(const Plan& plan) {
  return plan.no_results ? Strings{"none"} : typed(plan.results);
}

Result<> apply_exclude(Plan& plan, std::string_view value) {
  add_new(plan.excludes, TRY(parse_patterns(value)));
  return {};
}

Result<> apply_checkpoint(Plan& plan, std::string_view value) {
  const Strings patterns = TRY(parse_patterns(value));
  for (const auto& pattern : patterns) TRY(check_inside_scratch(pattern));
  add_new(plan.checkpoints, patterns);
  return {};
}

Result<> apply_every(Plan& plan, std::string_view value) {
  plan.every = TRY(parse_time(value));
  if (plan.every == 0s) return fail("it must be at least 1s");
  return {};
}

Strings every_values(const Plan& plan) {
  return one_if(plan.every.has_value(), format_time(plan.checkpoint_interval()));
}

Result<> apply_chdir(Plan& plan, std::string_view value) {
  const auto starts_inside = parse_switch(value);
  if (!starts_inside && lower(trim(value)) != "each") return fail("it must be yes, no or each");
  plan.chdir = !starts_inside ? Chdir::each : *starts_inside ? Chdir::yes : Chdir::no;
  return {};
}

Strings chdir_values(const Plan& plan) {
  if (!plan.chdir) return {};
  return {plan.chdir == Chdir::each ? "each" : plan.chdir == Chdir::yes ? "yes" : "no"};
}

Result<> apply_arch(Plan& plan, std::string_view value) {
  value = trim(value);
  if (lower(value) == "auto" || lower(value).starts_with("auto:")) {
    if (value.size() == 5) return fail("give a path after auto:, or write auto alone");
    if (value.find('\0') != std::string_view::npos) return fail("it holds a NUL byte");
    plan.gpu_auto = value.substr(std::min<size_t>(value.size(), 5));
    return {};
  }
  const Strings words = split(value, ",; \t\r\n");
  if (words.empty()) return fail("it needs an architecture, such as sm_80");
  for (const auto& word : words) add_new(plan.gpu_archs, TRY(parse_arch_or_model(word)));
  return {};
}

Strings arch_values(const Plan& plan) {
  Strings names;
  for (const auto& arch : plan.gpu_archs) names.push_back(arch.name());
  if (plan.gpu_auto) names.push_back(plan.gpu_auto->empty() ? "auto" : "auto:" + *plan.gpu_auto);
  return names;
}

Result<> apply_memory(Plan& plan, std::string_view value) {
  plan.gpu_memory = TRY(parse_gpu_size(value));
  if (plan.gpu_memory == 0) return fail("it must be more than 0");
  return {};
}

Result<> apply_check(Plan& plan, std::string_view value) {
  plan.gpu_check = TRY(parse_gpu_check(value));
  return {};
}

Strings check_values(const Plan& plan) {
  return plan.gpu_check ? Strings{std::string(name_of(*plan.gpu_check))} : Strings{};
}

const auto kOptions = std::to_array<Option>({
    {"stage-data", "PATH,...",
     "The job only reads these directories or files, so it gets a copy from the node's cache, at "
     "the same path.",
     false, apply_data, [](const Plan& plan) { return plan.data; }},
    {"stage", "DIR",
     "Run on a copy of this directory, by default the working directory, on the node's own disk "
     "and at the same path. All changes return.",
     true, apply_in_place,
     [](const Plan& plan) {
       return one_if(plan.in_place.has_value(), plan.in_place.value_or(""));
     }},
    {"stage-env", "PATH,...",
     "Read Python environments from the node's cache, at the same path. Default: those that the "
     "job uses.",
     true, apply_environments, environment_values},
    {"stage-scratch", "SIZE",
     "Give the job a private directory on each node's own disk, named by $STAGE_DIR and removed at "
     "the end.",
     true, apply_scratch, scratch_values},
    {"stage-in", "SRC[:DEST[:FLAGS]],...",
     "Copy inputs to scratch, run there, and return new and changed files. Flags: optional, "
     "unpack, cache.",
     false, apply_in, [](const Plan& plan) { return typed(plan.inputs); }},
    {"stage-out", "SRC[:DEST[:FLAGS]],...",
     "Return only these files, or none. Flags: required, pack, replace.", false, apply_out,
     out_values},
    {"stage-exclude", "GLOB,...",
     "Leave these out, in both directions. With --stage, name directories; the job uses the real "
     "ones.",
     false, apply_exclude, [](const Plan& plan) { return plan.excludes; }},
    {"stage-checkpoint", "GLOB,...",
     "Save these while the job runs and when it ends, and put them in scratch when it starts.",
     false, apply_checkpoint, [](const Plan& plan) { return plan.checkpoints; }},
    {"stage-every", "TIME", "How often checkpoints are saved. Default: 15m.", false, apply_every,
     every_values},
    {"stage-chdir", "yes|no|each",
     "Whether the job starts in scratch; on several nodes, each gives every node its own. Default: "
     "yes with --stage-in.",
     false, apply_chdir, chdir_values},
    {"gpu-arch", "ARCH,...",
     "Use only GPUs that run software built for this, such as sm_80, 8.0+PTX or a100. auto[:PATH] "
     "reads it from the software.",
     false, apply_arch, arch_values},
    {"gpu-mem", "SIZE", "Use only GPUs with at least this much memory.", false, apply_memory,
     [](const Plan& plan) { return one_if(plan.gpu_memory > 0, text("{}B", plan.gpu_memory)); }},
    {"gpu-check", "off|warn|fail", "What happens if the software does not suit the GPU.", false,
     apply_check, check_values},
});

}  // namespace

std::span<const Option> options() { return kOptions; }

}  // namespace stagehand
