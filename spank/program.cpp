// Finding the stagehand program, and calling it as root.
#include <dlfcn.h>

#include "config/locate.hpp"
#include "spank/spank.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand::spank {
namespace {

// The one that was installed with this plugin, wherever the pair has been moved.
std::string installed_program() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&installed_program), &self) != 0) {
    const std::string_view directory = parent_path(self.dli_fname);
    for (const char* relative : {"../../bin/stagehand", "stagehand"}) {
      const std::string path = normal_path(join_path(directory, relative));
      if (is_regular_file(path)) return path;
    }
  }
  return BINDIR "/stagehand";
}

}  // namespace

Settings read_settings(int count, char** arguments) {
  const Strings words(arguments, arguments + count);
  const auto config = value_in(words, "config");
  const auto program = value_in(words, "program");
  return {.config_path =
              config ? *config : beside_slurm_conf(Environment::of_process(), "stagehand.yaml"),
          .run_dir = value_in(words, "run_dir").value_or(kRunDir),
          .program = program ? *program : installed_program()};
}

JobOnNode job_on_node(spank_t handle, const Settings& settings) {
  // The job's own environment may name another node.
  JobOnNode job{settings.config_path, settings.run_dir, node_name(Environment::of_process())};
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
