#include "slurm/private_directories.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "config/config.hpp"
#include "config/yaml.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/release.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// What is set for one node overrides what is set for all.
struct Options {
  std::string base_path;
  Strings directories{"/tmp", "/dev/shm"};
};

Options read_container_conf(const std::string& path, const std::string& node) {
  std::vector<Strings> lines = read_slurm_file(path);
  std::ranges::stable_partition(lines,
                                [](const Strings& line) { return !value_in(line, "NodeName"); });
  Options options;
  for (const auto& words : lines) {
    const auto nodes = value_in(words, "NodeName");
    if (nodes && !has(expand_hostlist(*nodes), node)) continue;
    options.base_path = value_in(words, "BasePath").value_or(options.base_path);
    if (const auto list = value_in(words, "Dirs")) options.directories = split(*list, ",");
  }
  return options;
}

void apply(const YamlNode& map, Options& options) {
  if (const auto path = map["base_path"].scalar()) options.base_path = *path;
  if (const auto list = map["dirs"].scalar()) options.directories = split(*list, ",");
  Strings paths;
  for (const auto& mount : map["dir_confs"].children) paths.push_back(mount["path"].value);
  if (!paths.empty()) options.directories = paths;
}

Options read_namespace_yaml(const std::string& path, const std::string& node) {
  const YamlNode top = read_yaml(path);
  Options options;
  apply(top["defaults"], options);
  for (const auto& group : top["node_confs"].children) {
    const std::string nodes = join(group["nodes"].strings().value_or(Strings{}), ",");
    if (has(expand_hostlist(nodes), node)) apply(group["options"], options);
  }
  return options;
}

// Such as /scratch/%u.
std::string pattern_for(std::string path) {
  for (size_t at = 0; (at = path.find('%', at)) != std::string::npos;) {
    path[at] = '*';
    path.erase(at + 1, 1);
  }
  return real_path(path).value_or(tidy_path(path));
}

}  // namespace

PrivateDirectories::PrivateDirectories(const std::string& slurm_conf, const std::string& node) {
  const std::string for_tmpfs = join_path(parent_path(slurm_conf), "job_container.conf");
  const std::string for_linux = join_path(parent_path(slurm_conf), "namespace.yaml");
  // This spares most sites the reading of slurm.conf at each job's start.
  if (slurm_conf.empty()) return;
  if (!is_regular_file(for_tmpfs) && !is_regular_file(for_linux)) return;
  const SlurmSettings slurm = read_slurm_conf(slurm_conf);
  const JobContainer plugin = job_container(slurm);
  if (plugin == JobContainer::none) return;
  const Options options = plugin == JobContainer::tmpfs ? read_container_conf(for_tmpfs, node)
                                                        : read_namespace_yaml(for_linux, node);
  if (has({"", "none"}, lower(options.base_path))) return;
  for (const auto& directory : options.directories) patterns_.push_back(pattern_for(directory));
  base_path_ = for_node(options.base_path, node);
  spool_ = for_node(slurm.get("SlurmdSpoolDir"), node);
  if (spool_.empty()) spool_ = "/var/spool/slurmd";
}

bool PrivateDirectories::hold(const std::string& path) const {
  return std::ranges::any_of(patterns_, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), resolved_path(path).c_str(), FNM_PATHNAME | FNM_LEADING_DIR) ==
           0;
  });
}

bool PrivateDirectories::can_give_way_to(const std::string& directory) const {
  const auto disk_of = [](const std::string& path) {
    return info_of(nearest_existing(path)).value_or(FileInfo{}).device;
  };
  return disk_of(directory) != disk_of(spool_) || disk_of(base_path_) == disk_of(spool_);
}

}  // namespace stagehand
