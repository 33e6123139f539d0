// What a job asked for: our options, validated, as one value.
#pragma once

#include <optional>
#include <span>

#include "config/gpu_settings.hpp"
#include "plan/spec.hpp"
#include "sys/clock.hpp"
#include "sys/environment.hpp"

namespace stagehand {

inline constexpr size_t kLongestPlan = 64U << 10U;

// Where a job starts: in the origin, in scratch on its one node, or in scratch on each of several.
enum class Chdir : uint8_t { no, yes, each };

struct Plan {
  bool scratch = false;        // every --stage-* option sets it
  bool names_scratch = false;  // only --stage-scratch does
  uint64_t scratch_size = 0;
  std::vector<Spec> inputs;
  std::vector<Spec> results;
  bool no_results = false;
  Strings excludes;
  Strings checkpoints;
  std::optional<Seconds> every;
  std::optional<Chdir> chdir;
  std::optional<std::string> in_place;  // the DIR of --stage; empty for the working directory
  std::optional<Strings> environments;  // of --stage-env; empty for those that the job uses
  Strings data;                         // of --stage-data
  std::vector<Arch> gpu_archs;
  std::optional<std::string> gpu_auto;  // the path of auto[:PATH], until the client resolves it
  uint64_t gpu_memory = 0;
  std::optional<GpuCheck> gpu_check;

  [[nodiscard]] bool empty() const { return *this == Plan{}; }
  [[nodiscard]] bool starts_in_scratch() const {
    return chdir ? chdir != Chdir::no : !inputs.empty();
  }
  [[nodiscard]] bool caches() const { return environments || !data.empty(); }
  // Whether copies are mounted for the job.
  [[nodiscard]] bool has_view() const { return in_place || caches(); }
  // Whether the job could not simply run in the real directories.
  [[nodiscard]] bool needs_scratch() const {
    return !has_view() || names_scratch || !inputs.empty() || !results.empty() ||
           starts_in_scratch() || (!in_place && !checkpoints.empty());
  }
  [[nodiscard]] Seconds checkpoint_interval() const { return every.value_or(15min); }
  // Without the GPU options, which a step may change without changing what is staged.
  [[nodiscard]] Plan staging_only() const;
  // Whether the other's options would change nothing.
  [[nodiscard]] bool includes(const Plan& other) const;
  bool operator==(const Plan&) const = default;
};

struct Option {
  const char* name;
  const char* value_name;
  const char* help;
  bool value_optional;
  Result<> (*apply)(Plan& plan, std::string_view value);
  // Values that, applied in turn to an empty plan, give this option's part of the plan.
  Strings (*values)(const Plan& plan);

  // STAGEHAND_STAGE_IN for stage-in.
  [[nodiscard]] std::string variable() const;
};

std::span<const Option> options();

// Lists add up; any other option keeps its last value. The error names the option.
Result<> apply_option(Plan& plan, std::string_view name, std::string_view value);
Result<> apply_environment(Plan& plan, const Environment& environment);
// As if the options of `later` were given after those of `plan`.
Result<> apply_plan(Plan& plan, const Plan& later);

// A job that would start in scratch on several nodes has to say that it expects them to share
// nothing. Moving it to the origin unasked would let its "rm -rf ./*" loose there.
Result<> check_node_count(const Plan& plan, int64_t nodes);
inline constexpr std::string_view kChdirRemedies =
    "add --stage-chdir=no to work in the real directory, with the inputs in $STAGE_DIR, or "
    "--stage-chdir=each to work in a private scratch on each node";

// One versioned string. Decoding validates again, since the user controls what arrives.
Result<std::string> encode_plan(const Plan& plan);
Result<Plan> decode_plan(std::string_view encoded);

}  // namespace stagehand
