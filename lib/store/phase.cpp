#include "store/phase.hpp"

#include "store/run.hpp"
#include "sys/record.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

// Version 1 has an empty file for each stage, and no phase. The files stay as they are, since a
// supervisor from before the upgrade may still be using them.
Result<RunState> run_state_of_version_1(const Run& run, const Dir& work) {
  const Strings marks = TRY(work.names());
  if (has(marks, "released")) return RunState{Phase::released};
  const bool concluded = has(marks, "concluded");
  if (has(marks, "undelivered") || has(marks, "unmatched")) {
    return RunState{.phase = Phase::held, .handed_over = concluded};
  }
  if (concluded) return RunState{.phase = Phase::returned, .handed_over = true};
  if (has(marks, "staged")) return RunState{Phase::running};
  if (has(marks, "refused")) return RunState{Phase::staging};
  // A cleaner may have taken the marks, so their absence shows nothing by itself.
  if (!has(marks, "context") && !run.is_held() &&
      (run.scratch_owner() == ScratchOwner::user ||
       TRY(names_in(beside_store(run.path, run.scratch))).empty())) {
    return RunState{Phase::opened};
  }
  return fail("{} has no record of whether the job started", work.path());
}

}  // namespace

Result<RunState> read_run_state(const std::string& run) {
  const Dir work = TRY(TRY(Dir::open(run)).child(kWorkName));
  const auto line = work.read(kPhaseName, 1U << 16U);
  if (!line && line.error().code == ENOENT) {
    if (const auto record = Run::load(run); record && record->is_version_1())
      return run_state_of_version_1(*record, work);
  }
  const std::string path = work.path_of(kPhaseName);
  RunState state = TRY(decode_record<RunState>(TRY(Result<std::string>(line)), path));
  // A job's start does not wait for the disk, so a power cut may have undone the step to "running".
  if (!has_started(state.phase) && TRY(work.info(kPhaseName)).modified < boot_time()) {
    return fail("{} is from before the node's last start, and may be out of date", path);
  }
  return state;
}

Result<> write_run_state(const Dir& work, const RunState& state) {
  return rewrite_line(work, kPhaseName, encode_record(state), 0600, Durability::cached);
}

}  // namespace stagehand
