// Our line in plugstack.conf, and the files that it leads to.
#pragma once

#include <string>
#include <vector>

#include "sys/environment.hpp"

namespace stagehand {

std::string plugstack_path(const Environment& environment);

// The words of each line that loads our plugin. There should be one.
std::vector<Strings> plugstack_lines(const Environment& environment);

// A plugin before ours, such as pyxis, that may enter a container in a task's hook. Our mounts
// could not be made in there. This is a guess, from the functions that its file names.
std::optional<std::string> earlier_container_plugin(const Environment& environment);

struct PluginSettings {
  std::string config_path;
  std::string run_dir;  // where a node lists its live runs
  std::string program;
  std::string root_program;

  // The keys of the arguments.
  static Strings keys() { return {"config", "program", "run_dir"}; }
  static PluginSettings of(const std::string& plugin_path, const Strings& arguments,
                           const Environment& environment);
};

// The stagehand-root that was installed with a stagehand.
std::string root_program_for(const std::string& program);

// For the program: $STAGEHAND_CONFIG, else the file that the plugin reads.
std::string config_path(const Environment& environment);

}  // namespace stagehand
