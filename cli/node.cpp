#include "cli/node.hpp"

#include <unistd.h>

#include "cli/command.hpp"
#include "job/errand.hpp"
#include "job/task.hpp"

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

}  // namespace

int serve_node(std::string_view action) {
  if (action == "task") return serve_task();
  if (action == "errand") return serve_errand();
  return wrong_call("'node' is for the plugin alone");
}

}  // namespace stagehand::cli
