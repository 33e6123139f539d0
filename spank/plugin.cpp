// The plugin's entry points. On a node, a hook that fails drains it, so none of those ever does.
#include <unistd.h>

#include "spank/root_step.hpp"
#include "spank/spank.hpp"
#include "sys/messages.hpp"

using namespace stagehand;
using namespace stagehand::spank;

extern "C" {
// Without these, C++ would keep the constants to this file.
extern const char plugin_name[];
extern const char plugin_type[];
extern const unsigned int plugin_version;
extern const unsigned int spank_plugin_version;
SPANK_PLUGIN(stagehand, 1)
}

namespace {

bool is_client() { return spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR; }

template <class Hook>
int guarded(Hook hook) {
  Result<> outcome;
  try {
    outcome = hook();
  } catch (const std::exception& error) {
    outcome = fail("{}", error.what());
  }
  if (outcome) return 0;
  if (is_client()) {
    complain(outcome.error().message);
    _exit(1);
  }
  slurm_error("stagehand: %s", printable(outcome.error().message).c_str());
  return 0;
}

}  // namespace

extern "C" {

int slurm_spank_init(spank_t handle, int /*count*/, char** /*arguments*/) {
  return guarded([&]() -> Result<> {
    if (is_client()) return client_init(handle);
    return spank_context() == S_CTX_REMOTE ? register_options(handle) : Result<>{};
  });
}

int slurm_spank_init_post_opt(spank_t handle, int count, char** arguments) {
  return guarded([&]() -> Result<> {
    if (is_client()) return client_options_read(handle, read_settings(count, arguments));
    if (spank_context() == S_CTX_REMOTE) step_init(handle, read_settings(count, arguments));
    return {};
  });
}

int slurm_spank_task_post_fork(spank_t /*handle*/, int /*count*/, char** /*arguments*/) {
  tasks_forked();
  return 0;
}

int slurm_spank_task_init_privileged(spank_t /*handle*/, int /*count*/, char** /*arguments*/) {
  task_init_privileged();
  return 0;
}

int slurm_spank_exit(spank_t /*handle*/, int count, char** arguments) {
  return guarded([&]() -> Result<> {
    if (is_client()) client_exit(read_settings(count, arguments));
    return {};
  });
}

int slurm_spank_task_init(spank_t handle, int count, char** arguments) {
  bool has_finished = false;
  guarded([&]() -> Result<> {
    task_init(handle, read_settings(count, arguments));
    has_finished = true;
    return {};
  });
  // The command would run unstaged.
  if (!has_finished && this_step().asked) _exit(kNoInput);
  return 0;
}

int slurm_spank_job_epilog(spank_t handle, int count, char** arguments) {
  return guarded([&] { return epilog(handle, read_settings(count, arguments)); });
}

}  // extern "C"
