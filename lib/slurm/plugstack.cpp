#include "slurm/plugstack.hpp"

#include <algorithm>
#include <functional>

#include "slurm/slurm_files.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// The program that was installed with a file of ours, wherever the two have been moved.
std::optional<std::string> installed_with(std::string_view file, std::string_view relative) {
  for (const std::string_view place : {relative, base_name(relative)}) {
    std::string path = normal_path(join_path(parent_path(file), place));
    if (path.starts_with('/') && is_regular_file(path)) return path;
  }
  return std::nullopt;
}

bool loads_ours(const Strings& words) {
  return words.size() >= 2 && base_name(words[1]) == "stagehand.so";
}

std::string config_in(const Strings& arguments, const Environment& environment) {
  const auto named = value_in(arguments, "config");
  return named ? *named : beside_slurm_conf(environment, "stagehand.yaml");
}

}  // namespace

std::string plugstack_path(const Environment& environment) {
  if (auto trial = environment.find("STAGEHAND_PLUGSTACK")) return std::move(*trial);  // of doctor
  const std::string name = read_slurm_conf(slurm_conf_path(environment)).get("PlugStackConfig");
  return beside_slurm_conf(environment, name.empty() ? "plugstack.conf" : name);
}

std::vector<Strings> plugstack_lines(const Environment& environment) {
  std::vector<Strings> lines = read_slurm_file(plugstack_path(environment));
  std::erase_if(lines, std::not_fn(loads_ours));
  return lines;
}

std::optional<std::string> earlier_container_plugin(const Environment& environment) {
  using namespace std::string_view_literals;
  const std::vector<Strings> lines = read_slurm_file(plugstack_path(environment));
  const auto ours = std::ranges::find_if(lines, loads_ours);
  if (ours == lines.end() || ours == lines.begin()) return std::nullopt;
  const Strings directories =
      split(read_slurm_conf(slurm_conf_path(environment)).get("PluginDir") + ":" PLUGINDIR, ":");
  for (const auto& words : std::ranges::subrange(lines.begin(), ours)) {
    if (words.size() < 2) continue;
    std::string bytes;
    for (const auto& directory : directories) {
      if (bytes.empty()) bytes = file_head(join_path(directory, words[1]), kSmallFile).value_or("");
    }
    if (holds(base_name(words[1]), "pyxis") ||
        (holds(bytes, "slurm_spank_task_init\0"sv) &&
         holds_any(bytes, {"\0setns\0"sv, "\0chroot\0"sv, "\0pivot_root\0"sv})))
      return words[1];
  }
  return std::nullopt;
}

PluginSettings PluginSettings::of(const std::string& plugin_path, const Strings& arguments,
                                  const Environment& environment) {
  const auto named = value_in(arguments, "program");
  const std::string program =
      named ? *named
            : installed_with(plugin_path, "../../bin/stagehand").value_or(BINDIR "/stagehand");
  const auto for_root = installed_with(plugin_path, "../../libexec/stagehand-root");
  return {.config_path = config_in(arguments, environment),
          .run_dir = value_in(arguments, "run_dir").value_or("/run/stagehand"),
          .program = program,
          .root_program = for_root ? *for_root : root_program_for(program)};
}

std::string root_program_for(const std::string& program) {
  return installed_with(program, "../libexec/stagehand-root")
      .value_or(LIBEXECDIR "/stagehand-root");
}

std::string config_path(const Environment& environment) {
  if (auto named = environment.get("STAGEHAND_CONFIG"); !named.empty()) return named;
  const auto lines = plugstack_lines(environment);
  return config_in(lines.empty() ? Strings{} : lines[0], environment);
}

}  // namespace stagehand
