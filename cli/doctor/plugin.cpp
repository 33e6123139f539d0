// Whether Slurm loads the plugin, and the plugin finds a program that root can trust.
#include <grp.h>

#include <algorithm>
#include <cstring>

#include "cli/doctor/examination.hpp"
#include "gpu/binary/elf.hpp"
#include "slurm/plugstack.hpp"
#include "slurm/release.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/dir.hpp"
#include "sys/identity.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

// It is read and not loaded, since it needs symbols that only Slurm's programs have.
Result<Release> release_of(const std::string& path) {
  const Fd file = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  ReadBudget budget;
  const Extent whole(file.get(), TRY(info_of(file.get(), path)).size, budget);
  const std::string bytes = TRY(TRY(ElfFile::open(file.get(), whole)).constant("plugin_version"));
  uint32_t number = 0;
  memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return Release::of_number(number);
}

std::optional<std::string> find_plugin(const std::string& named, const Site& site) {
  for (const auto& directory : split(site.slurm.get("PluginDir") + ":/", ":")) {
    std::string path = join_path(directory, named);
    if (is_regular_file(path)) return path;
  }
  return std::nullopt;
}

void check_release(const std::string& path, Report& report) {
  const auto built = release_of(path);
  if (!built) {
    return report.finding(text("{} is not a plugin of Slurm's: {}", path, built.error().message),
                          "install slurm-stagehand again");
  }
  // This host's Slurm is the one that loads it, and may be older than the controller's.
  const auto running = ask_release();
  if (!running || *running == *built) return;
  report.finding(
      text("{} is built for Slurm {}, and this host's release is {}, which does not load it", path,
           built->name(), running->name()),
      text(
          "rebuild slurm-stagehand against the headers of Slurm {}, install it, and restart slurmd",
          running->name()));
}

// Slurm's own user can run code as root already, through slurm.conf.
void check_trust(const std::string& path, const Site& site, Report& report) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return;
  const std::string setting = site.slurm.get("SlurmUser");
  const std::string slurm_user = setting.substr(0, setting.find('('));
  const std::string owner =
      account_of(info.st_uid).value_or(Account{std::to_string(info.st_uid), ""}).name;
  const group* members = getgrgid(info.st_gid);
  const std::string group_name =
      members == nullptr ? std::to_string(info.st_gid) : members->gr_name;
  std::string who;
  if (info.st_uid != 0 && owner != slurm_user) who = owner;
  if ((info.st_mode & S_IWGRP) != 0 && info.st_gid != 0 && group_name != slurm_user)
    who = "the group " + group_name;
  if ((info.st_mode & S_IWOTH) != 0) who = "anyone";
  if (who.empty()) return;
  report.finding(text("root acts on {}, and {} can change it", path, who),
                 text("chown root {0} && chmod go-w {0}", path));
}

void check_open_to_all(const std::string& path, Report& report) {
  const auto info = info_of(path);
  if (!info) return;
  if ((info->mode & S_IROTH) == 0)
    report.finding(text("users' commands need {}, and cannot read it", path), "chmod o+r " + path);
  if (const auto closed = closed_directory(path)) {
    report.finding(text("users' commands need {}, and cannot enter {}", path, *closed),
                   "chmod o+x " + *closed);
  }
}

void check_arguments(const Strings& arguments, const std::string& file, Report& report) {
  for (const auto& argument : arguments) {
    const std::string key = lower(argument.substr(0, argument.find('=')));
    if (has(PluginSettings::keys(), key)) continue;
    report.finding(text("the plugin ignores the argument {} in {}", excerpt(argument), file),
                   text("remove it, or write {}=", nearest(key, PluginSettings::keys())));
  }
}

void check_files(const PluginSettings& settings, const Site& site, Report& report) {
  for (const auto& [path, fix] :
       {std::pair{settings.program, ", or name it with program= on the plugin's line"},
        std::pair{settings.root_program, ", as 'make install' does"}}) {
    const FileInfo program = info_of(path).value_or(FileInfo{});
    if (program.is_regular() && (program.mode & S_IXOTH) != 0) continue;
    report.finding(text("the plugin needs {}, which is {}", path,
                        program.is_regular() ? "not executable by all" : "missing"),
                   text("install it with mode 755{}", fix));
  }
  const auto config = info_of(settings.config_path);
  if (!config) {
    report.note(text("there is no {}, so jobs get the default settings", settings.config_path),
                "to change them, make that file; see stagehand.yaml(5)");
  } else if (!config->same_file(info_of(site.config.path).value_or(FileInfo{}))) {
    report.note(
        text("the plugin reads {}, and {} was checked", settings.config_path, site.config.path),
        "leave out --config and $STAGEHAND_CONFIG to check the one that jobs get");
  }
}

// slurmstepd reads the file for each step, but slurmd looks for an epilog only as it starts.
void check_restart(const std::string& file, const Site& site, Report& report) {
  for (const auto& node : site.nodes_here) {
    const auto started = info_of(for_node(site.slurm.get("SlurmdPidFile"), node));
    if (!started || started->modified >= info_of(file).value_or(FileInfo{}).modified) continue;
    report.note(text("{} has changed since slurmd started", file),
                "if the plugin's line is new, restart slurmd; until then, slurmd does not run the "
                "plugin's epilog");
  }
}

}  // namespace

void check_plugin(const Site& site, Report& report) {
  const std::string file = plugstack_path(site.environment);
  const auto lines = plugstack_lines(site.environment);
  if (lines.empty() && site.cluster && !info_of(slurm_conf_path(site.environment))) {
    return report.note(
        "this host fetches plugstack.conf from the controller, so the plugin was not checked",
        "see that 'sbatch --help' here lists --stage-in");
  }
  if (lines.empty()) {
    return report.finding(
        text("the plugin is missing from {}, so jobs have no --stage-* options", file),
        text("add the line 'required {}/stagehand.so config={}', and restart slurmd", PLUGINDIR,
             site.config.path));
  }
  if (lines.size() > 1) {
    report.finding(text("{} and what it includes load the plugin {} times", file, lines.size()),
                   "keep one of those lines");
  }
  const auto plugin = find_plugin(lines[0][1], site);
  if (!plugin) {
    return report.finding(text("{} names {}, which is missing", file, lines[0][1]),
                          "install slurm-stagehand on this host, or correct that path");
  }
  const Strings arguments(lines[0].begin() + 2, lines[0].end());
  const auto settings = PluginSettings::of(*plugin, arguments, site.environment);
  check_release(*plugin, report);
  check_arguments(arguments, file, report);
  check_files(settings, site, report);
  check_restart(file, site, report);
  for (const auto& path :
       {*plugin, settings.program, settings.root_program, settings.config_path}) {
    check_trust(path, site, report);
    check_open_to_all(path, report);
  }
}

}  // namespace stagehand::cli
