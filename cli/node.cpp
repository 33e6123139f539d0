#include "cli/node.hpp"

#include <unistd.h>

#include <map>

#include "cli/command.hpp"
#include "cli/plan/view.hpp"
#include "job/chain.hpp"
#include "job/errand.hpp"
#include "job/messages.hpp"
#include "job/task.hpp"
#include "job/view/control.hpp"
#include "job/view/in_step.hpp"
#include "store/task_request.hpp"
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
  attend_task(*request, inherit(kTaskReplyFd), inherit(kTaskRoomFd), inherit(kTaskOverlayFd));
  return kSuccess;
}

int serve_errand() {
  const auto reply = read_request<ErrandRequest>(STDIN_FILENO).and_then(run_errand);
  return write_all(STDOUT_FILENO, encode_answer(reply), "the answer") ? kSuccess : kFailure;
}

// Work that the plugin asks for from an sbatch or srun in a job, with the job's environment.
struct NodeCommand {
  const char* failure;
  Result<> (*run)(const Job& job, const Environment& environment);
};

const std::map<std::string_view, NodeCommand>& node_commands() {
  static const std::map<std::string_view, NodeCommand> all{
      {"handover",
       {"the job's files could not be saved for the job that it submits",
        [](const Job& job, const Environment&) { return hand_over(job); }}},
      {"save",
       {"the job's files could not be saved for its step",
        [](const Job& job, const Environment&) { return save_copy(job); }}},
      {"refresh",
       {"the job may not see the latest changes to its directory",
        [](const Job& job, const Environment&) { return refresh_copy(job); }}},
      {"directory",
       {"the step's directory could not be made",
        [](const Job& job, const Environment& environment) {
          return make_real_directory(job, environment.get(variable::kDirectory));
        }}}};
  return all;
}

Result<int> serve_command(std::string_view action) {
  const Environment environment = Environment::of_process();
  if (environment.find(variable::kControl))
    return run_outside_view({"node", std::string(action)}, environment);
  Workspace workspace =
      TRY(Workspace::open(std::string(parent_path(environment.get(variable::kWorkspace)))));
  TRY(workspace.load());
  umask(workspace.context.umask);
  speak_to_job(workspace.context);
  const std::string path = environment.get("STAGEHAND_CONFIG");
  const Config config = parse_config(read_config(path).value_or(""), path).value_or(Config{});
  TRY(node_commands().at(action).run(
      {.workspace = workspace, .config = config, .in_background = true}, environment));
  return kSuccess;
}

}  // namespace

int serve_node(std::string_view action) {
  if (action == "task") return serve_task();
  if (action == "errand") return serve_errand();
  if (action == "preview")
    return read_request<PreviewRequest>(STDIN_FILENO).and_then(preview) ? kSuccess : kFailure;
  if (!node_commands().contains(action)) return wrong_call("'node' is for the plugin alone");
  const auto status = serve_command(action);
  if (!status) complain(text("{}: {}", node_commands().at(action).failure, status.error().message));
  return status.value_or(kFailure);
}

}  // namespace stagehand::cli
