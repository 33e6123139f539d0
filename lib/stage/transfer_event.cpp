#include "stage/transfer_event.hpp"

#include <unistd.h>

#include "sys/messages.hpp"

namespace stagehand {

void record_transfer(const Workspace& workspace, const TransferEvent& event) {
  const Context& context = workspace.context;
  const auto seconds = [](int64_t milliseconds) {
    return static_cast<double>(milliseconds) / 1000;
  };
  tell_syslog(
      Urgency::routine,
      text("transfer job={} node={} uid={} user={} direction={} files={} bytes={} seconds={:.3f} "
           "waited={:.3f} failures={} path={}",
           context.job, context.node, geteuid(),
           percent_encode(context.environment.get("SLURM_JOB_USER")), to_field(event.direction),
           event.files, event.bytes, seconds(event.milliseconds), seconds(event.waited),
           event.failures, percent_encode(event.place)));
  const Dir& work = workspace.directory();
  best_effort(work.open_file(kTransfersName, O_WRONLY | O_CREAT | O_APPEND, 0600)
                  .and_then([&](const Fd& file) {
                    return write_all(file.get(), encode_record(event),
                                     work.path_of(kTransfersName));
                  }));
}

}  // namespace stagehand
