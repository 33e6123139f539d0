#include "cli/command.hpp"

#include <unistd.h>

#include "slurm/plugstack.hpp"
#include "sys/dir.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {

Strings Call::all(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? Strings{} : found->second;
}

std::string Call::get(const std::string& name) const { return has(name) ? all(name).back() : ""; }

std::string Call::config_path() const {
  return config_option_.empty() ? stagehand::config_path(Environment::of_process())
                                : config_option_;
}

Result<Config> Call::config() const {
  if (!config_option_.empty()) TRY(info_of(config_option_));
  return load_config(config_path());
}

Result<Programs> own_programs() {
  const std::string self = TRY(real_path("/proc/self/exe"));
  return Programs{root_program_for(self), self};
}

int wrong_call(std::string_view problem) {
  complain(problem);
  return kWrongCall;
}

void print_line(std::string_view line) {
  best_effort(write_all(STDOUT_FILENO, printable(line) + "\n", "standard output"));
}

}  // namespace stagehand::cli
