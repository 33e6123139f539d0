// What the plugin and the program tell each other about a step on a node.
#pragma once

#include "sys/fields.hpp"
#include "sys/identity.hpp"

namespace stagehand {

enum JobExit : uint8_t { kNoInput = 66, kGpuMismatch = 69, kUndelivered = 74 };

// Variables that carry a job's state from one Slurm command to the next. Slurm passes on all
// that start with SLURM_, even under --export=NONE. The user controls every one of them.
namespace variable {
inline constexpr std::string_view kPrefix = "SLURM_STAGEHAND_";
inline constexpr const char* kPlan = "SLURM_STAGEHAND_PLAN";           // the job's
inline constexpr const char* kStepPlan = "SLURM_STAGEHAND_STEP_PLAN";  // one srun's own options
inline constexpr const char* kAlone = "SLURM_STAGEHAND_ALONE";         // that srun made the job
inline constexpr const char* kOwner = "SLURM_STAGEHAND_OWNER";         // whose scratch steps share
inline constexpr const char* kOrigin = "SLURM_STAGEHAND_ORIGIN";
inline constexpr const char* kScratch = "SLURM_STAGEHAND_SCRATCH";      // on the caller's node
inline constexpr const char* kDirectory = "SLURM_STAGEHAND_DIRECTORY";  // where srun was called
inline constexpr const char* kTmpdir = "SLURM_STAGEHAND_TMPDIR";        // the job's, before ours
inline constexpr const char* kOutput = "SLURM_STAGEHAND_OUTPUT";        // the job's error file
inline constexpr const char* kWorkspace = "SLURM_STAGEHAND_WORKSPACE";  // for get and put
inline constexpr const char* kGpuSaid = "SLURM_STAGEHAND_GPU_SAID";     // warnings given already
}  // namespace variable

// The owner of a scratch that lasts as long as the job. Any other is a step's number.
inline constexpr std::string_view kWholeJob = "job";

inline constexpr std::string_view kDifferentPlan =
    "this job has its own --stage-* options, and its steps share its scratch; to bring in more "
    "files, run 'stagehand get' in the job";

// Descriptors that "stagehand node task" inherits.
inline constexpr int kTaskRequestFd = 3;
inline constexpr int kTaskReplyFd = 4;

// What root is told. All but `owner`, `restarts` and `asked` comes from Slurm or the admin.
struct JobOnNode {
  std::string config_path;
  std::string run_dir;
  std::string node;
  uint32_t job = 0;
  Identity identity{};
  std::string owner{};
  int64_t restarts = 0;  // in the epilog, it counts a requeue that has just been made
  bool asked = false;    // by options, not by scratch.always
  bool is_batch = false;
  std::string slurm_conf{};

  // The directory that lists the job's live runs on this node.
  [[nodiscard]] std::string index_path() const;
  // The file that lists the GPU warnings that the job has had on this node.
  [[nodiscard]] std::string gpu_said_path() const { return index_path() + ".gpu"; }
  [[nodiscard]] Fields fields() const;
  static JobOnNode from(const Fields& fields);
};

// What the program is told as the user, before a task starts.
struct TaskRequest {
  std::string job;
  std::string node;
  std::string plan;
  std::string config_path;
  std::string config_text;
  std::string run{};  // the run's directory; empty if the step has no scratch
  std::string owner{};
  bool is_batch = false;
  bool owns = false;  // its last task on this node returns the results
  bool checks_gpu = false;
  int64_t tasks = 1;  // on this node
  int64_t local_task = 0;
  int64_t supervised = 0;  // the task's process id, if the program is its parent
  Strings arguments{};
  Strings environment{};

  [[nodiscard]] Fields fields() const;
  static TaskRequest from(const Fields& fields);
};

// How the task goes on.
struct TaskReply {
  int64_t exit_code = 0;  // if it is not 0, the command does not run
  std::string directory{};
  std::string command{};  // in place of the first argument
  Strings assignments{};

  [[nodiscard]] Fields fields() const;
  static TaskReply from(const Fields& fields);
};

void add_identity(Fields& fields, const Identity& identity);
Result<Identity> identity_in(const Fields& fields);

}  // namespace stagehand
