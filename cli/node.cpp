#include "cli/node.hpp"

#include <unistd.h>

#include "cli/command.hpp"
#include "job/task.hpp"
#include "root/close.hpp"
#include "root/open.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {
namespace {

Result<Fields> read_request(int descriptor) {
  return Fields::decode(TRY(read_all(descriptor, "the request", 256 * kMebibyte)), "the request");
}

Result<Fields> serve_root(std::string_view action) {
  const JobOnNode job = JobOnNode::from(TRY(read_request(STDIN_FILENO)));
  close_from(STDERR_FILENO + 1);
  umask(022);
  Fields reply;
  if (action == "epilog") {
    TRY(finish_job(job));
  } else if (const auto opened = TRY(open_run(job))) {
    reply.add("run", opened->run.path).add("owner", opened->run.owner);
    reply.add_number("new", opened->is_new ? 1 : 0);
  }
  return reply;
}

}  // namespace

int serve_node(std::string_view action) {
  if (action == "task") {
    const auto request = read_request(Fd(kTaskRequestFd).get());
    if (!request) return wrong_call(request.error().message);
    fcntl(kTaskReplyFd, F_SETFD, FD_CLOEXEC);
    attend_task(TaskRequest::from(*request), Fd(kTaskReplyFd));
    return kSuccess;
  }
  if (action != "open" && action != "epilog") return wrong_call("'node' is for the plugin alone");
  const auto reply = serve_root(action);
  const Fields answer = reply ? *reply : Fields().add("error", reply.error().message);
  return write_all(STDOUT_FILENO, answer.encode(), "") ? kSuccess : kFailure;
}

}  // namespace stagehand::cli
