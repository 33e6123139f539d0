#include "store/requests.hpp"

#include <algorithm>

#include "slurm/release.hpp"
#include "slurm/slurm_files.hpp"
#include "store/run.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand {
namespace {

// By default, Slurm drains a node where a step takes a minute to die.
constexpr auto kOpenLimit = 45s;
// The program keeps to transfer.epilog_limit. This is for a scratch disk that has hung.
constexpr Seconds kLongLimit = 7 * 24h;

// Root gets none. A user's own build may need $LD_LIBRARY_PATH.
Environment environment_for(const JobOnNode& job) {
  return job.own_store.empty() ? Environment() : Environment::of_process();
}

template <class Reply, class Request>
Result<Reply> ask(Conversation& root, const Request& request, Seconds limit) {
  return decode_answer<Reply>(TRY(root.ask(encode_record(request), limit)), "root's answer");
}

template <class Reply, class Request>
Result<Reply> ask_once(const char* verb, const Request& request, const Environment& environment,
                       Seconds limit = kLongLimit) {
  Conversation root = TRY(Conversation::start({request.programs.for_root, verb}, environment));
  auto reply = ask<Reply>(root, request, limit);
  root.end();
  return reply;
}

}  // namespace

std::string JobOnNode::index_path() const {
  // Clusters that share a machine have different configuration files, and each "stagehand run" of
  // a job is by itself.
  const std::string among = own_store.empty() ? config_path : owner;
  return join_path(run_dir, text("{}.{}.{}", job, node, digest(among)));
}

Result<OpenedRun> ask_to_open(const JobOnNode& job) {
  Conversation root =
      TRY(Conversation::start({job.programs.for_root, "open"}, environment_for(job)));
  const auto reply = ask<OpenReply>(root, job, kOpenLimit);
  if (!reply || reply->run.empty()) {
    root.end();
    return reply.map([](const OpenReply& none) { return OpenedRun{none}; });
  }
  // Version 1 has no such file.
  return OpenedRun{*reply, TRY(if_present(keep_alive(reply->run))).value_or(Fd()), root.release()};
}

void ask_for_room(int socket, uint64_t bytes) { exchange_lines(socket, text("room {}\n", bytes)); }

Result<ErrandReply> ask_to_start(int socket, const std::string& task) {
  return decode_answer<ErrandReply>(exchange_lines(socket, "start " + task), "root's answer");
}

Result<> ask_to_close(JobOnNode job) {
  // Whatever holds the program up, Slurm would drain the node. gc closes what is left.
  const auto timeout =
      job.own_store.empty() ? epilog_timeout(read_slurm_conf(job.slurm_conf)) : std::nullopt;
  if (timeout) job.timeout = timeout->time.count();
  TRY(ask_once<EmptyReply>("close", job, environment_for(job),
                           timeout ? std::max(timeout->time - 1s, 1s) : kLongLimit));
  return {};
}

Result<GcReply> ask_to_collect(const GcRequest& request) {
  return ask_once<GcReply>("gc", request, Environment::of_process());
}

}  // namespace stagehand
