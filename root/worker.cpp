#include "root/worker.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sys/process.hpp"

namespace stagehand::root {
namespace {

// Once a job is over, its user may have lost some of its groups. If that cannot be looked up,
// nothing is copied, and the errands that touch only the user's own records get no group.
Result<Identity> identity_for(const Run& run, Errand errand) {
  if (run.is_vouched_for) return run.identity;
  auto identity = without_revoked(run.identity);
  if (identity || errand == Errand::conclude || errand == Errand::rescue) return identity;
  return Identity{run.identity.user};
}

// Returns only if it fails.
Result<> execute(const Site& site, const Run& run, Errand errand, const Fd& request,
                 const Fd& reply) {
  const std::string& program = site.program;
  // Under "stagehand run" this process is the user already.
  const bool is_user = site.is_own && run.identity.user == geteuid();
  if (dup2(reply.get(), STDOUT_FILENO) < 0 || dup2(request.get(), STDIN_FILENO) < 0) _exit(1);
  const Identity identity = is_user ? run.identity : TRY(identity_for(run, errand));
  silence(STDERR_FILENO);
  close_from(STDERR_FILENO + 1);
  // A session of its own keeps the errand from an admin's terminal.
  if (setsid() < 0 || chdir("/") != 0) return cannot("start", program);
  if (!is_user) TRY(become(identity));
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  execve(program.c_str(), c_strings({program, "node", "errand"}).data(),
         is_user ? environ : c_strings({}).data());
  return cannot("run", program);
}

}  // namespace

Result<ErrandReply> send_errand(const Site& site, const Run& run, ErrandRequest request,
                                Milliseconds limit) {
  request.run = run.path;
  request.config_path = site.config.path;
  request.config_text = site.config_text;
  request.milliseconds = limit.count();
  const Fd question = TRY(memory_file(encode_record(request)));
  const Fd answer = TRY(memory_file(""));
  const pid_t child = fork();
  if (child < 0) return cannot("start", site.program);
  if (child == 0) {
    const Error error = execute(site, run, request.errand, question, answer).error();
    best_effort(write_all(STDOUT_FILENO, encode_answer<ErrandReply>(Failure(error)), ""));
    _exit(1);
  }
  const auto status = wait_until(child, Clock::now() + limit);
  if (!status) return cannot("finish", "the process that handles the job's files", ETIMEDOUT);
  if (WIFSIGNALED(*status)) return fail("the worker was killed by signal {}", WTERMSIG(*status));
  lseek(answer.get(), 0, SEEK_SET);
  constexpr std::string_view what = "the worker's answer";
  return decode_answer<ErrandReply>(TRY(read_all(answer.get(), what, kMebibyte)), what);
}

}  // namespace stagehand::root
