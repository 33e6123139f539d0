#include "cli/node.hpp"

#include <unistd.h>

#include "cli/command.hpp"
#include "job/chain.hpp"
#include "job/errand.hpp"
#include "job/messages.hpp"
#include "job/task.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

template <class Request>
Result<Request> read_request(int descriptor) {
  return decode_record<Request>(TRY(read_all(descriptor, "the request", 256 * kMebibyte)),
                                "the request");
}

int serve_task() {
  const auto request = read_request<TaskRequest>(Fd(kTaskRequestFd).get());
  if (!request) return wrong_call(request.error().message);
  const auto inherit = [](int descriptor) {
    return Fd(fcntl(descriptor, F_SETFD, FD_CLOEXEC) == 0 ? descriptor : -1);
  };
  attend_task(*request, inherit(kTaskReplyFd), inherit(kTaskRoomFd));
  return kSuccess;
}

int serve_errand() {
  const auto reply = read_request<ErrandRequest>(STDIN_FILENO).and_then(run_errand);
  return write_all(STDOUT_FILENO, encode_answer(reply), "the answer") ? kSuccess : kFailure;
}

// The plugin runs this from an sbatch in a job, with the job's environment.
Result<> serve_handover() {
  const Environment environment = Environment::of_process();
  Workspace workspace =
      TRY(Workspace::open(std::string(parent_path(environment.get(variable::kWorkspace)))));
  TRY(workspace.load());
  umask(workspace.context.umask);
  speak_to_job(workspace.context);
  const Config config = load_config(environment.get("STAGEHAND_CONFIG")).value_or(Config{});
  return hand_over({.workspace = workspace, .config = config, .in_background = true});
}

}  // namespace

int serve_node(std::string_view action) {
  if (action == "task") return serve_task();
  if (action == "errand") return serve_errand();
  if (action == "handover") {
    const auto done = serve_handover();
    if (!done)
      complain("the job's files could not be saved for the job that it submits: " +
               done.error().message);
    return done ? kSuccess : kFailure;
  }
  return wrong_call("'node' is for the plugin alone");
}

}  // namespace stagehand::cli
