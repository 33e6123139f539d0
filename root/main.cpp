// stagehand-root: all that runs as root. It takes one of three requests, as a line on its standard
// input, and answers with a line. It is not setuid, and is not for people to call.
#include <unistd.h>

#include "root/close.hpp"
#include "root/gc.hpp"
#include "root/open.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"

namespace stagehand::root {
namespace {

template <class Request>
Result<Request> read_request() {
  return decode_record<Request>(read_line(STDIN_FILENO), "the request");
}

template <class Reply>
bool answer(const Result<Reply>& reply) {
  return write_all(STDOUT_FILENO, encode_answer(reply), "") && reply;
}

bool serve_open() {
  block_signals();  // those for the job may reach every child of slurmstepd
  const auto job = read_request<JobOnNode>();
  const auto opening = job.and_then(open_run);
  if (!answer(opening.map([](const Opening& opened) { return opened.reply; }))) return false;
  if (!opening->reply.run.empty()) serve_room(*job, opening->reply.run, STDIN_FILENO);
  return true;
}

bool serve_close() { return answer(read_request<JobOnNode>().and_then(close_job)); }

bool serve_gc() {
  return answer(read_request<GcRequest>().and_then([](const GcRequest& request) -> Result<GcReply> {
    const Site site = TRY(Site::load(request.programs, request.config_path));
    GcReply reply;
    for (const auto& node : request.nodes) collect(site, node, reply);
    return reply;
  }));
}

constexpr std::array<std::pair<std::string_view, bool (*)()>, 3> kRequests{
    {{"open", serve_open}, {"close", serve_close}, {"gc", serve_gc}}};

}  // namespace
}  // namespace stagehand::root

int main(int argc, char** argv) {
  stagehand::close_from(STDERR_FILENO + 1);
  umask(022);
  for (const auto& [verb, serve] : stagehand::root::kRequests) {
    if (argc == 2 && verb == argv[1]) return serve() ? 0 : 1;
  }
  stagehand::complain("this program is for the plugin alone; see stagehand(1)");
  return 2;
}
