#include "job/peek.hpp"

#include <unistd.h>

#include "store/reservation.hpp"
#include "sys/file_system.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand {

namespace {

Result<> tell_status(const Workspace& workspace, const std::string& node) {
  const Dir& work = workspace.directory();
  NodeStatus status{node, TRY(read_run_state(workspace.run())).phase};
  if (!workspace.context.layout.scratch.empty()) status.scratch = workspace.scratch();
  // Where a walk takes long, the supervisor's last figure has to do.
  const auto walked = run_forked(
      [&]() -> Result<std::string> {
        return std::to_string(status.scratch.empty() ? 0 : disk_usage(status.scratch));
      },
      2s);
  status.scratch_bytes =
      to_integer(walked.value_or("")).value_or(read_reservation(workspace.run()).used);
  if (auto progress = work.read(kProgressName)) status.progress = std::move(*progress);
  for (const auto& line : split(work.read(kTransfersName).value_or(""), "\n")) {
    const auto event = decode_record<TransferEvent>(line + "\n", "");
    if (event && event->direction == Direction::out && event->failures == 0)
      status.last_save = event->ended;
  }
  return write_all(STDOUT_FILENO, encode_record(status), "standard output");
}

Result<> peek(const TaskRequest& request) {
  Workspace workspace = TRY(Workspace::open(request.run));
  const auto loaded = workspace.load();
  if (request.arguments.size() <= 1) return tell_status(workspace, request.node);
  if (!loaded) return fail("the job has no scratch on {} yet", request.node);
  Strings command = request.arguments;
  command.front() = "tail";
  command.back() = join_path(workspace.scratch(), command.back());
  execvp("tail", c_strings(command).data());
  return cannot("run", "tail");
}

}  // namespace

int serve_peek(const TaskRequest& request) {
  const auto done = peek(request);
  if (!done) complain(done.error().message);
  return done ? 0 : 1;
}

}  // namespace stagehand
