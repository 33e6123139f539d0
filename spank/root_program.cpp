// Finding the stagehand program, and calling it as root.
#include <dlfcn.h>

#include "slurm/slurm_files.hpp"
#include "spank/spank.hpp"
#include "sys/process.hpp"

namespace stagehand::spank {

Settings read_settings(int count, char** arguments) {
  Dl_info self{};
  const bool found = dladdr(reinterpret_cast<void*>(&read_settings), &self) != 0;
  return Settings::of(found ? self.dli_fname : "", Strings(arguments, arguments + count),
                      Environment::of_process());
}

JobOnNode job_on_node(spank_t handle, const Settings& settings) {
  // The job's own environment may name another node.
  const Environment slurmd = Environment::of_process();
  JobOnNode job{.config_path = settings.config_path,
                .run_dir = settings.run_dir,
                .node = node_name(slurmd),
                .slurm_conf = slurm_conf_path(slurmd)};
  spank_get_item(handle, S_JOB_ID, &job.job);
  return job;
}

Result<Fields> ask_program(const Settings& settings, const std::string& action,
                           const JobOnNode& job, Milliseconds limit) {
  const std::string answer = TRY(output_of({.arguments = {settings.program, "node", action},
                                            .environment = Environment(),
                                            .input = job.fields().encode(),
                                            .limit = limit}));
  Fields reply = TRY(Fields::decode(answer, "the program's answer"));
  if (const auto error = reply.find("error")) return fail("{}", *error);
  return reply;
}

}  // namespace stagehand::spank
