#include "job/nodes/hub.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <map>

#include "job/nodes/fleet.hpp"

namespace stagehand {

namespace {

constexpr int kMostAtOnce = 500;  // each takes a descriptor

Result<HubRequest> request_of(const Fd& caller) {
  return decode_record<HubRequest>(read_line(caller.get()), "the request");
}

void answer(const Fd& caller, const HubReply& reply) {
  best_effort(write_all(caller.get(), encode_record(reply), "the answer"));
}

Result<> obey(Fleet& fleet, const Context& first, const HubRequest& request) {
  switch (request.errand) {
    case HubErrand::greet:
      return fleet.greet(first);
    case HubErrand::stage:
      return fleet.stage(request.words);
    case HubErrand::before_step:
      return fleet.scatter();
    case HubErrand::after_step:
      return fleet.gather_after_step();
    case HubErrand::conclude:
    case HubErrand::conclude_at_once:
      break;
  }
  return fleet.conclude(request.errand == HubErrand::conclude);
}

Result<> serve(const TaskRequest& request, const Config& config, const Company& company,
               const Context& first) {
  Workspace workspace = TRY(Workspace::open(request.run));
  const std::string address = workspace.directory().path_of(kHubName);
  unlink(address.c_str());
  const Fd door = TRY(listen_at(address));
  const Fd said = TRY(memory_file(""));
  dup2(said.get(), STDERR_FILENO);
  silence(STDERR_FILENO + 1);  // run_detached waits for this
  const Job job{.workspace = workspace, .config = config, .in_background = true};
  Fleet fleet(job, request, company);
  const auto reply_to = [&](const HubRequest& asked) {
    const auto done = obey(fleet, first, asked);
    return HubReply{take_written(said), done ? "" : done.error().message, fleet.fault()};
  };
  const auto attend = [&](const Fd& caller) {
    const auto asked = request_of(caller);
    if (asked) answer(caller, reply_to(*asked));
    return asked.has_value();
  };
  // One exchange serves all the steps that were waiting for it when it began.
  const auto attend_steps = [&] {
    std::map<HubErrand, std::vector<Fd>, std::greater<>> waiting;
    pollfd more{door.get(), POLLIN, 0};
    for (int count = 0; count < kMostAtOnce && poll(&more, 1, 0) > 0; ++count) {
      Fd caller(accept4(door.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (const auto asked = request_of(caller))
        waiting[asked->errand].push_back(std::move(caller));
    }
    for (const auto& [errand, callers] : waiting) {
      HubReply reply = reply_to({errand});
      for (const auto& caller : callers) {
        answer(caller, reply);
        reply.said.clear();
      }
    }
  };
  pollfd knock{door.get(), POLLIN, 0};
  const Fd supervisor(
      poll(&knock, 1, 60'000) > 0 ? accept4(door.get(), nullptr, nullptr, SOCK_CLOEXEC) : -1);
  while (supervisor) {
    std::array<pollfd, 2> watched{{{supervisor.get(), POLLIN, 0}, knock}};
    poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0 && !attend(supervisor)) break;
    if (watched[1].revents != 0) attend_steps();
  }
  unlink(address.c_str());
  return {};
}

}  // namespace

Result<Fd> start_hub(const TaskRequest& request, const Config& config, const Company& company,
                     const Workspace& workspace) {
  int adopts = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &adopts);
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  run_detached([&] { best_effort(serve(request, config, company, workspace.context)); }, 60s);
  prctl(PR_SET_CHILD_SUBREAPER, adopts);
  return connect_to(workspace.directory().path_of(kHubName));
}

}  // namespace stagehand
