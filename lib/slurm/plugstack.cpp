#include "slurm/plugstack.hpp"

#include "slurm/slurm_files.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// The one that was installed with the plugin, wherever the pair has been moved.
std::string program_for(std::string_view plugin_path) {
  for (const char* relative : {"../../bin/stagehand", "stagehand"}) {
    std::string path = normal_path(join_path(parent_path(plugin_path), relative));
    if (path.starts_with('/') && is_regular_file(path)) return path;
  }
  return BINDIR "/stagehand";
}

std::string config_in(const Strings& arguments, const Environment& environment) {
  const auto named = value_in(arguments, "config");
  return named ? *named : beside_slurm_conf(environment, "stagehand.yaml");
}

}  // namespace

std::string plugstack_path(const Environment& environment) {
  const std::string name = read_slurm_conf(slurm_conf_path(environment)).get("PlugStackConfig");
  return beside_slurm_conf(environment, name.empty() ? "plugstack.conf" : name);
}

std::vector<Strings> plugstack_lines(const Environment& environment) {
  std::vector<Strings> lines = read_slurm_file(plugstack_path(environment));
  std::erase_if(lines, [](const Strings& words) {
    return words.size() < 2 || base_name(words[1]) != "stagehand.so";
  });
  return lines;
}

PluginSettings PluginSettings::of(const std::string& plugin_path, const Strings& arguments,
                                  const Environment& environment) {
  const auto program = value_in(arguments, "program");
  return {.config_path = config_in(arguments, environment),
          .run_dir = value_in(arguments, "run_dir").value_or("/run/stagehand"),
          .program = program ? *program : program_for(plugin_path)};
}

std::string config_path(const Environment& environment) {
  if (auto named = environment.get("STAGEHAND_CONFIG"); !named.empty()) return named;
  const auto lines = plugstack_lines(environment);
  return config_in(lines.empty() ? Strings{} : lines[0], environment);
}

}  // namespace stagehand
