// stagehand-root: all that runs as root. It is not setuid, and is not for people to call.
//
// Its argument names the first request, which is a line on its standard input. After an "open" that
// socket passes to the job, whose lines start with a request's name. Each answer is a line.
#include <unistd.h>

#include "root/close.hpp"
#include "root/gc.hpp"
#include "root/open.hpp"
#include "root/room.hpp"
#include "root/worker.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand::root {
namespace {

// What "open" leaves for the job's requests, which can name no job or run of their own.
struct Session {
  JobOnNode job;
  Opening opening;
};

Result<std::string> serve_open(Session& session, const std::string& line) {
  block_signals();  // signals for the job may reach every child of slurmstepd
  session.job = TRY(decode_record<JobOnNode>(line, "the request"));
  session.opening = TRY(open_run(session.job));
  return encode_record(session.opening.reply);
}

Result<std::string> serve_close(Session& /*session*/, const std::string& line) {
  return encode_record(TRY(decode_record<JobOnNode>(line, "the request").and_then(close_job)));
}

Result<std::string> serve_gc(Session& /*session*/, const std::string& line) {
  const GcRequest request = TRY(decode_record<GcRequest>(line, "the request"));
  const Site site = TRY(Site::load(request.programs, request.config_path));
  GcReply reply;
  for (const auto& node : request.nodes)
    collect(site, node, reply, request.only_looks ? Acting::dry_run : Acting::for_real);
  return encode_record(reply);
}

Result<std::string> serve_room(Session& session, const std::string& line) {
  const int64_t bytes = to_integer(trim(line)).value_or(-1);
  if (bytes < 0) return fail("{} is no number of bytes", excerpt(trim(line)));
  const std::string store(parent_path(session.opening.reply.run));
  make_room(Site::to_close(session.job), session.job.node, store, bytes, 1h);
  return encode_record(EmptyReply{});
}

// Root hands the task's request on unread.
Result<std::string> serve_start(Session& session, const std::string& line) {
  Run run = TRY(Run::load(session.opening.reply.run));
  run.is_vouched_for = true;
  return encode_record(
      TRY(send_errand(Site::to_close(session.job), run, {Errand::start, line}, 7 * 24h)));
}

enum class Asker : uint8_t {
  parent,  // it started this program, and so has the same privileges
  job,     // any process of the job's user; nothing that it sends is trusted
};

struct Request {
  std::string_view name;
  Asker asker;
  Result<std::string> (*serve)(Session& session, const std::string& line);
};

// Every request to root. docs/security.md says what each may do.
constexpr auto kRequests = std::to_array<Request>({
    {"open", Asker::parent, serve_open},
    {"close", Asker::parent, serve_close},
    {"gc", Asker::parent, serve_gc},
    {"room", Asker::job, serve_room},
    {"start", Asker::job, serve_start},
});

const Request* find_request(std::string_view name, Asker asker) {
  const auto* found = std::ranges::find(kRequests, name, &Request::name);
  return found != kRequests.end() && found->asker == asker ? found : nullptr;
}

bool answer(const Result<std::string>& reply) {
  const std::string line = reply ? *reply : encode_answer<EmptyReply>(Failure(reply.error()));
  return write_all(STDOUT_FILENO, line, "").has_value();
}

void serve_job(Session& session) {
  for (std::string line; !(line = read_line(STDIN_FILENO, kSmallFile)).empty();) {
    session.opening.alive = Fd();  // the step has its own lock by now
    const size_t space = line.find(' ');
    const Request* request =
        space == std::string::npos ? nullptr : find_request(line.substr(0, space), Asker::job);
    if (!answer(request != nullptr ? request->serve(session, line.substr(space + 1))
                                   : fail("a job cannot ask that of root")))
      return;
  }
}

}  // namespace
}  // namespace stagehand::root

int main(int argc, char** argv) {
  using namespace stagehand::root;
  stagehand::close_from(STDERR_FILENO + 1);
  umask(022);
  const Request* request = argc == 2 ? find_request(argv[1], Asker::parent) : nullptr;
  if (request == nullptr) {
    stagehand::complain("this program is for the plugin alone; see stagehand(1)");
    return 2;
  }
  Session session;
  const auto reply = request->serve(session, stagehand::read_line(STDIN_FILENO));
  if (!answer(reply) || !reply) return 1;
  if (!session.opening.reply.run.empty()) serve_job(session);
  return 0;
}
