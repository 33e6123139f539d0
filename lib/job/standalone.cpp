#include "job/standalone.hpp"

#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "gpu/job_check.hpp"
#include "job/context.hpp"
#include "job/held_notes.hpp"
#include "job/own_scratch.hpp"
#include "job/see_through.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/stage_in.hpp"
#include "store/cache_entry.hpp"
#include "store/cache_index.hpp"
#include "store/keeping.hpp"
#include "store/requests.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand {
namespace {

constexpr const char* kAliveName = "alive";

// PBS writes "1234.server", and "1234[5].server" in an array.
uint32_t job_number(const Environment& environment) {
  const std::string id = environment.find("SLURM_JOB_ID").value_or(environment.get("PBS_JOBID"));
  return to_integer(id.substr(0, id.find_first_not_of("0123456789"))).value_or(getpid());
}

// PBS starts a job in the home directory, and a script that has moved since means where it is.
Result<std::string> origin_of(const Environment& environment) {
  const std::string here = TRY(working_directory());
  const auto submitted = environment.find("PBS_O_WORKDIR");
  const auto is_here = [&](const char* name) {
    return real_path(environment.get(name)).value_or("") == here;
  };
  return submitted && (is_here("HOME") || is_here("PBS_JOBDIR")) ? real_path(*submitted) : here;
}

Result<std::string> make_scratch(const Config& config, const Context& context,
                                 const Environment& environment) {
  for (const auto& root : config.scratch.roots) {
    if (root == kTmpdirRoot) break;
    const auto path = real_path(for_node(root, context.node));
    if (auto scratch = path ? make_own_scratch(*path, context) : path) return scratch;
  }
  return make_own_scratch(temporary_root(environment.get("TMPDIR")), context);
}

// There is no gc for these, so each new run clears up after the old ones.
void clear_up(const std::string& store, const Config& config) {
  for (auto& run : runs_in(store)) {
    if (!is_abandoned(run)) continue;
    const auto workspace = Workspace::load(join_path(run.path, kWorkName));
    const bool has_results = workspace && workspace->has(Mark::staged) &&
                             !workspace->has(Mark::released) && workspace->has_scratch();
    if (has_results && run.held_since == 0) {
      best_effort(hold_run(run));
      best_effort(write_held_note(*workspace, config.scratch.keep_held));
    }
    if (has_results && !run.was_held_for(config.scratch.keep_held)) continue;
    if (workspace) remove_held_note(*workspace);
    if (workspace) best_effort(remove_own_scratch(*workspace));
    best_effort(discard_run(run));
  }
}

class Standalone {
 public:
  Standalone(const Plan& plan, const Strings& command, const Config& config)
      : plan_(plan), command_(command), config_(config), environment_(Environment::of_process()) {
    plan_.scratch = true;
  }

  [[noreturn]] void run(const std::atomic<bool>* interrupted) {
    const GpuReport report = check_gpu_job(
        {plan_, config_.gpu, environment_, command_, false, origin_of(environment_).value_or("/")});
    for (const auto& message : report.messages) (report.refuse ? complain : warn)(message);
    if (report.refuse) _exit(kGpuMismatch);
    const auto outcome = stage(interrupted).and_then([&] { return supervise(); });
    if (!outcome) complain(outcome.error().message);
    const Conclusion conclusion =
        outcome ? outcome->conclusion.value_or(Conclusion{}) : Conclusion{};
    if (conclusion.hold) {
      best_effort(hold_run(run_));
    } else if (workspace_) {
      best_effort(remove_own_scratch(*workspace_));
      best_effort(discard_run(run_));
      trim_cache(workspace_->store(), config_.cache_size);
    }
    if (!outcome) _exit(kNoInput);
    Supervisor::exit_like(outcome->status, conclusion.failed ? kUndelivered : 0);
  }

 private:
  Result<> open() {
    const Dir store = TRY(open_private(own_store(), 0700));
    clear_up(store.path(), config_);
    run_ = {.path = "",
            .job = job_number(environment_),
            .node = node_name(environment_),
            .owner = std::string(kWholeJob),
            .identity = {geteuid(), getegid()},
            .asked = true,
            .created = wall_clock()};
    run_.path = store.path_of(run_.new_name());
    TRY(Dir::make(own_cache(store.path()), 0700));
    workspace_ = TRY(Workspace::open(TRY(Dir::make(join_path(run_.path, kWorkName), 0700)).path()));
    alive_ = TRY(lock_file(TRY(Dir::open(run_.path)), kAliveName));
    return run_.save();
  }

  Result<> stage(const std::atomic<bool>* interrupted) {
    TRY(open());
    Context& context = workspace_->context = gather_context(
        plan_, std::to_string(run_.job), run_.node, TRY(origin_of(environment_)), environment_);
    context.scratch = TRY(make_scratch(config_, context, environment_));
    context.scratch_identity = identity_of_directory(context.scratch);
    add_variables(environment_, job_variables(*workspace_));
    environment_.set("STAGEHAND_JOB_ID", context.job);
    for (const auto& option : options()) environment_.unset(option.variable());
    remember_variables(context, plan_.results, environment_);
    TRY(workspace_->save());

    std::vector<Spec> also;
    std::string& program = command_[0];
    if (plan_.starts_in_scratch() && program.find('/') != std::string::npos) {
      if (leaves_directory(program)) program = join_path(context.origin, program);
      if (!leaves_directory(program)) also.push_back({escape_pattern(program), "", {"optional"}});
    }
    TRY(prepare_scratch({*workspace_, config_, interrupted}, environment_, also));
    if (*interrupted) return fail("interrupted before the command started");
    return workspace_->set(Mark::staged);
  }

  [[noreturn]] void become_command(const Fd& go, const sigset_t& usual_mask) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)signal(SIGXFSZ, SIG_DFL);
    if (read_line(go.get()).empty()) _exit(kNoInput);
    const std::string& scratch = workspace_->context.scratch;
    if (plan_.starts_in_scratch() && chdir(scratch.c_str()) == 0) environment_.set("PWD", scratch);
    pthread_sigmask(SIG_SETMASK, &usual_mask, nullptr);
    execvpe(command_[0].c_str(), c_strings(command_).data(),
            c_strings(environment_.assignments()).data());
    const int code = errno;
    complain(cannot("run", command_[0], code).value().message);
    _exit(code == ENOENT ? 127 : 126);
  }

  Result<Outcome> supervise() {
    Pipe go = TRY(make_pipe());
    const sigset_t usual_mask = block_signals();
    const pid_t task = fork();
    if (task < 0) return cannot("run", command_[0]);
    if (task == 0) {
      go.write = Fd();
      become_command(go.read, usual_mask);
    }
    Supervisor supervisor(task);
    // After Ctrl-Z the shell waits for this process to stop too.
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
    const Outcome outcome =
        see_through({*workspace_, config_}, supervisor,
                    {.start = [&] { best_effort(write_all(go.write.get(), "\n", "")); },
                     .concludes = [] { return true; }});
    // Slurm may requeue a job that it has told to end.
    const bool may_resume = supervisor.ending().began != 0 && environment_.find("SLURM_JOB_ID");
    if (may_resume) best_effort(publish_resume_list(*workspace_));
    if (!may_resume) remove_resume_list(workspace_->context);
    return outcome;
  }

  Plan plan_;
  Strings command_;
  const Config& config_;
  Environment environment_;
  Run run_;
  std::optional<Workspace> workspace_;
  Fd alive_;
};

}  // namespace

std::string own_store() {
  const std::string parent = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  return join_path(real_path(parent).value_or(parent), text("stagehand-{}", geteuid()));
}

bool is_abandoned(const Run& run) {
  const auto alive = open_file(join_path(run.path, kAliveName), O_RDONLY);
  return alive && flock(alive->get(), LOCK_SH | LOCK_NB) == 0;
}

void run_standalone(const Plan& plan, const Strings& command, const Config& config,
                    const std::atomic<bool>* interrupted) {
  Standalone(plan, command, config).run(interrupted);
}

}  // namespace stagehand
