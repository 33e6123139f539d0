#include "job/peek.hpp"

#include <unistd.h>

#include <thread>

#include "stage/checkpoint/resume.hpp"
#include "stage/records.hpp"
#include "stage/results/delivery.hpp"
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
  for (const auto& event : decode_records<TransferEvent>(work.read(kTransfersName).value_or(""))) {
    if (event.direction == Direction::out && event.failures == 0) status.last_save = event.ended;
  }
  return write_all(STDOUT_FILENO, encode_record(status), "standard output");
}

// As for a periodic save, the job may be in the middle of a checkpoint, and gets a moment to
// finish.
Result<> save_now(Workspace& workspace, const Config& config, NodeSave& saved) {
  for (const auto deadline = Clock::now() + 10s;; std::this_thread::sleep_for(500ms)) {
    const Fd lock = TRY(workspace.lock());
    if (TRY(read_run_state(workspace.run())).phase != Phase::running)
      return fail("the job's command is not running");
    TRY(workspace.load());
    umask(workspace.context.umask);
    const bool is_overdue = Clock::now() > deadline;
    // Where there are checkpoints, the other results go only with a new one, so that they match it.
    const Trigger trigger = workspace.context.plan.checkpoints.empty() ? Trigger::handover
                            : is_overdue                               ? Trigger::overdue
                                                                       : Trigger::periodic;
    DeliveryRule rule = saving_rule(workspace.context, trigger);
    // Only the supervisor knows of signals. As after one, a checkpoint must have been seen whole.
    rule.last_signal = [] { return 1; };
    const Delivery delivery =
        deliver({.workspace = workspace, .config = config, .in_background = true}, rule);
    saved.files += delivery.returned.files;
    saved.bytes += delivery.returned.bytes;
    if (delivery.returned.files > 0) best_effort(publish_resume_list(workspace));
    TRY(delivery.problems.result());
    if (!delivery.busy || delivery.returned.files > 0) return {};
    if (is_overdue) return fail("the job is writing a checkpoint; try again in a moment");
  }
}

// Where this process, which is outside the job's view, finds what the job has at a path.
std::string path_outside_view(const Workspace& workspace, const std::string& typed) {
  const Context& context = workspace.context;
  const Layout& layout = context.layout;
  if (!typed.starts_with('/') && !layout.is_in_place())
    return join_path(workspace.scratch(), typed);
  std::string real = resolved_path(normal_path(join_path(context.origin, typed)));
  for (size_t place = 0; place < layout.cached.size(); ++place) {
    const auto name = path_below(layout.cached[place].path, real);
    if (!name) continue;
    const std::string written = text("{}/upper/{}", workspace.overlay_path(place),
                                     name->empty() ? layout.cached[place].name_in_copy() : *name);
    if (is_regular_file(written)) return written;
  }
  const auto name = path_below(context.origin, real);
  if (!name) return real;
  std::string local = join_path(workspace.scratch(), *name);
  if (!layout.is_in_place())
    return layout.starts_inside && (info_of(local) || !info_of(real)) ? local : real;
  Index index(index_path(workspace));
  best_effort(index.load());
  for (auto above = *name; !above.empty(); above = parent_path(above)) {
    if (index.find(above).has(IndexEntry::kPassthrough)) return real;
  }
  return local;
}

Result<> peek(const TaskRequest& request, const Config& config) {
  Workspace workspace = TRY(Workspace::open(request.run));
  const auto loaded = workspace.load();
  if (request.arguments.size() <= 1) return tell_status(workspace, request.node);
  if (request.arguments.size() == 2 && request.arguments[1] == kSaveWord) {
    NodeSave saved{request.node};
    if (const auto done = save_now(workspace, config, saved); !done)
      saved.problem = done.error().message;
    return write_all(STDOUT_FILENO, encode_record(saved), "standard output");
  }
  if (!loaded) return fail("the job has no scratch on {} yet", request.node);
  Strings command = request.arguments;
  command.front() = "tail";
  command.back() = path_outside_view(workspace, command.back());
  execvp("tail", c_strings(command).data());
  return cannot("run", "tail");
}

}  // namespace

int serve_peek(const TaskRequest& request, const Config& config) {
  const auto done = peek(request, config);
  if (!done) complain(done.error().message);
  return done ? 0 : 1;
}

}  // namespace stagehand
