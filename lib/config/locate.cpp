#include "config/locate.hpp"

#include <config.h>
#include <glob.h>

#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kDeepestInclude = 8;

Strings matching_files(const std::string& pattern) {
  glob_t found{};
  Strings paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

void read_lines(const std::string& path, int depth, std::vector<Strings>& lines) {
  std::string logical;
  for (const auto& physical : split(read_file(path).value_or(""), "\n")) {
    logical += trim(std::string_view(physical).substr(0, physical.find('#')));
    if (logical.ends_with('\\')) {
      logical.back() = ' ';
      continue;
    }
    Strings words = split(std::exchange(logical, ""), " \t");
    if (words.size() == 2 && lower(words[0]) == "include" && depth < kDeepestInclude) {
      for (const auto& included : matching_files(join_path(parent_path(path), words[1]))) {
        read_lines(included, depth + 1, lines);
      }
    } else if (!words.empty()) {
      lines.push_back(std::move(words));
    }
  }
}

}  // namespace

std::string slurm_conf_path(const Environment& environment) {
  if (auto named = environment.get("SLURM_CONF"); !named.empty()) return named;
  for (const char* path : {SLURM_PREFIX "/etc/slurm.conf", "/etc/slurm/slurm.conf",
                           "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
    if (is_regular_file(path)) return path;
  }
  return "/etc/slurm/slurm.conf";
}

std::string beside_slurm_conf(const Environment& environment, std::string_view name) {
  return join_path(parent_path(slurm_conf_path(environment)), name);
}

std::vector<Strings> read_slurm_file(const std::string& path) {
  std::vector<Strings> lines;
  read_lines(path, 0, lines);
  return lines;
}

std::optional<std::string> value_in(const Strings& words, std::string_view key) {
  const std::string prefix = lower(key) + "=";
  for (const auto& word : words) {
    if (lower(std::string_view(word).substr(0, prefix.size())) != prefix) continue;
    std::string value = word.substr(prefix.size());
    std::erase(value, '"');
    return value;
  }
  return std::nullopt;
}

std::optional<Strings> plugstack_line(const Environment& environment) {
  std::string name = "plugstack.conf";
  for (const auto& words : read_slurm_file(slurm_conf_path(environment))) {
    name = value_in(words, "PlugStackConfig").value_or(name);
  }
  for (const auto& words : read_slurm_file(beside_slurm_conf(environment, name))) {
    if (words.size() >= 2 && base_name(words[1]) == "stagehand.so") return words;
  }
  return std::nullopt;
}

bool policy_is_absent(const Environment& environment) {
  const auto lines = read_slurm_file(slurm_conf_path(environment));
  std::string plugins;
  for (const auto& words : lines) plugins = value_in(words, "JobSubmitPlugins").value_or(plugins);
  if (!lines.empty() && plugins.find("lua") == std::string::npos) return true;
  // Only the controller needs the script, so its absence here tells nothing.
  const auto script = read_file(beside_slurm_conf(environment, "job_submit.lua"));
  return script && !script->starts_with(kPolicyFirstLine);
}

std::string config_path(const Environment& environment) {
  if (auto named = environment.get("STAGEHAND_CONFIG"); !named.empty()) return named;
  return value_in(plugstack_line(environment).value_or(Strings{}), "config")
      .value_or(beside_slurm_conf(environment, "stagehand.yaml"));
}

}  // namespace stagehand
