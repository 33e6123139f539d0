// What the plugin and the program tell each other about a task, both as the user.
#pragma once

#include "store/view.hpp"
#include "sys/environment.hpp"
#include "sys/format.hpp"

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
inline constexpr const char* kControl = "SLURM_STAGEHAND_USHER";        // see job/view/control.hpp
inline constexpr const char* kEnvironments =
    "SLURM_STAGEHAND_ENVIRONMENTS";                             // that --stage-env found
inline constexpr const char* kAgent = "SLURM_STAGEHAND_AGENT";  // see broadcast/agent_step.hpp
inline constexpr const char* kPlace =
    "SLURM_STAGEHAND_PLACE_";  // before a node's name: its number in the job
inline constexpr const char* kPeek =
    "SLURM_STAGEHAND_PEEK";  // the step only looks, for status or tail
inline constexpr const char* kBound = "SLURM_STAGEHAND_BOUND";  // what we added for Apptainer
inline constexpr const char* kContainerTmpdir = "SLURM_STAGEHAND_CONTAINER_TMPDIR";  // the same
inline constexpr const char* kPyxis =
    "SLURM_STAGEHAND_PYXIS";  // its options beside ours, without values
inline constexpr const char* kUnstaged = "SLURM_STAGEHAND_UNSTAGED";  // see job/no_scratch.hpp
inline constexpr const char* kParent = "SLURM_STAGEHAND_PARENT";  // the job that submitted this one
inline constexpr const char* kParentArray = "SLURM_STAGEHAND_PARENT_ARRAY";  // that job's array
inline constexpr const char* kParentMark = "SLURM_STAGEHAND_PARENT_MARK";    // see return_mark
}  // namespace variable

// A file that exists while a job that has submitted another is returning results.
inline std::string return_mark(std::string_view origin, std::string_view workspace) {
  return text("{}/.stagehand-tmp-returning-{}", origin, digest(workspace));
}

// Apptainer and Singularity read one spelling of each variable, and prefer Apptainer's. So ours go
// in the other, unless the user has set that one: whatever a script sets later, it wins.
inline const char* container_mounts_variable(const Environment& environment) {
  return environment.find("APPTAINER_MOUNT") ? "APPTAINER_MOUNT" : "SINGULARITY_MOUNT";
}
inline constexpr std::array kContainerTmpdirs{"APPTAINERENV_TMPDIR", "SINGULARITYENV_TMPDIR"};

// The container's mounts as the user had them, without what we added.
inline Strings own_container_mounts(const Environment& environment) {
  Strings mounts = split(environment.get(container_mounts_variable(environment)), "\n");
  std::erase_if(mounts, [ours = split(environment.get(variable::kBound), "\n")](
                            const std::string& mount) { return has(ours, mount); });
  return mounts;
}

inline constexpr std::string_view kDifferentPlan =
    "this job has its own --stage-* options, and its steps share its scratch; to bring in more "
    "files, run 'stagehand get' in the job";

// Descriptors that "stagehand node task" inherits.
inline constexpr int kTaskRequestFd = 3;
inline constexpr int kTaskReplyFd = 4;
inline constexpr int kTaskRoomFd = 5;     // see OpenedRun::room
inline constexpr int kTaskOverlayFd = 6;  // a socket, for the overlays of the program's reply

// What the program is told before a task starts.
struct TaskRequest {
  std::string node{};
  std::string plan{};
  std::string config_path{};
  std::string config_text{};
  std::string run{};  // the run's directory; empty if the step has no scratch
  std::string owner{};
  bool is_batch = false;
  bool owns = false;       // the step's last task on this node returns the results
  bool is_script = false;  // a batch script, or the shell of an interactive step
  bool checks_gpu = false;
  int64_t tasks = 1;  // on this node
  int64_t local_task = 0;
  int64_t supervised = 0;  // the task's process id, if the program is its parent
  Strings arguments{};
  Environment environment{};
  std::optional<std::string> cannot_mount{};  // why the task could not enter a view
  std::optional<std::string> no_scratch{};    // why root could open no run

  static void members(auto& self, auto each) {
    each("node", self.node);
    each("plan", self.plan);
    each("config", self.config_path);
    each("config_text", self.config_text);
    each("run", self.run);
    each("owner", self.owner);
    each("batch", self.is_batch);
    each("owns", self.owns);
    each("script", self.is_script);
    each("gpu", self.checks_gpu);
    each("tasks", self.tasks);
    each("local_task", self.local_task);
    each("supervised", self.supervised);
    each("argument", self.arguments);
    each("variable", self.environment);
    each("cannot_mount", self.cannot_mount);
    each("no_scratch", self.no_scratch);
  }
};

// What sbatch knows of a job with --stage, --stage-data or --stage-env.
struct PreviewRequest {
  std::string plan;
  std::string config_path;
  std::string script;  // its path, if it is a file
  Strings options;     // sbatch's own
  Strings command;

  static void members(auto& self, auto each) {
    each("plan", self.plan);
    each("config", self.config_path);
    each("script", self.script);
    each("option", self.options);
    each("argument", self.command);
  }
};

// How the task goes on.
struct TaskReply {
  int64_t exit_code = 0;  // if it is not 0, the command does not run
  std::string directory{};
  std::string command{};    // in place of the first argument
  Environment variables{};  // an empty one is unset
  std::vector<Mount> mounts{};
  Strings unfit{};                 // the nodes that are the reason for the exit code
  std::optional<bool> may_pass{};  // see NodeFault

  static void members(auto& self, auto each) {
    each("exit", self.exit_code);
    each("directory", self.directory);
    each("command", self.command);
    each("variable", self.variables);
    each("cover", self.mounts);
    each("unfit", self.unfit);
    each("may_pass", self.may_pass);
  }
};

}  // namespace stagehand
