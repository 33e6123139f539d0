#include "slurm/slurm_command.hpp"

#include <config.h>

#include <algorithm>

#include "sys/process.hpp"

namespace stagehand {

std::string slurm_program(const std::string& name) {
  // sudo and systemd drop a Slurm outside /usr from $PATH.
  return find_program(name, Environment::of_process().get("PATH") + ":" SLURM_PREFIX "/bin")
      .value_or(name);
}

Result<Strings> ask_slurm(Strings arguments, Environment environment) {
  for (const auto& name : environment.names()) {
    for (const char* prefix : {"SINFO_", "SQUEUE_", "SCONTROL_", "SLURM_CLUSTERS"}) {
      if (name.starts_with(prefix)) environment.unset(name);
    }
  }
  environment.set("SLURM_BITSTR_LEN", "0");  // or long lists of array tasks are cut short
  arguments[0] =
      find_program(arguments[0], environment.get("PATH")).value_or(slurm_program(arguments[0]));
  return split(TRY(output_of({.arguments = std::move(arguments), .environment = environment})),
               "\n");
}

Result<bool> ask_if_active(uint32_t job, const std::string& slurm_conf) {
  Environment environment = Environment::of_process();
  if (!slurm_conf.empty()) environment.set("SLURM_CONF", slurm_conf);
  // For a list of jobs, squeue would fetch the whole queue.
  const auto rows = ask_slurm(
      {"squeue", "--all", "--noheader", "--states=all", text("--jobs={}", job), "--format=%A %t"},
      environment);
  if (!rows && is_unknown_job(rows.error())) return false;  // it is long over
  if (!rows) return Failure(rows.error());
  if (rows->empty()) return fail("squeue does not list job {}", job);
  const Strings idle{"PD", "RH", "RD", "SE", "RF", "CD",  "CA", "F",
                     "TO", "NF", "PR", "BF", "DL", "OOM", "RV"};
  // The id of an array's last task names the others too.
  return std::ranges::any_of(*rows, [&](const std::string& row) {
    const Strings words = split(row, " ");
    return words.size() != 2 || (to_integer(words[0]) == job && !has(idle, words[1]));
  });
}

std::optional<Release> ask_release() {
  return Release::in_text(join(ask_slurm({"scontrol", "--version"}).value_or(Strings{}), " "));
}

Result<std::vector<Strings>> ask_sinfo(const Strings& options, size_t fields) {
  Strings arguments{"sinfo", "--noheader"};
  arguments.insert(arguments.end(), options.begin(), options.end());
  std::vector<Strings> rows;
  for (const auto& line : TRY(ask_slurm(arguments))) {
    if (rows.emplace_back(split(line, "|")).size() != fields) {
      return fail("sinfo printed a line that is not understood: {}", excerpt(line));
    }
  }
  return rows;
}

Result<std::vector<QueueRow>> ask_queue(const Strings& columns, const Strings& selection,
                                        const Environment& environment) {
  Strings arguments{"squeue", "--all", "--noheader", "--Format=" + join(columns, ":|,") + ":"};
  arguments.insert(arguments.end(), selection.begin(), selection.end());
  std::vector<QueueRow> rows;
  for (const auto& line : TRY(ask_slurm(arguments, environment))) {
    QueueRow row;
    size_t start = 0;
    for (const auto& column : columns) {
      const size_t end = &column == &columns.back() ? line.size() : line.find('|', start);
      if (end == std::string::npos) break;
      const std::string value = line.substr(start, end - start);
      row[column] = value == "N/A" || value == "(null)" ? "" : value;
      start = end + 1;
    }
    if (row.size() == columns.size()) rows.push_back(std::move(row));
  }
  return rows;
}

Strings side_step(const std::string& job, const Strings& nodes) {
  return {"srun",
          "--jobid=" + job,
          "--job-name=stagehand",
          "--overlap",
          "--ntasks-per-node=1",
          "--mpi=none",
          "--cpu-bind=none",
          "--gres=none",
          "--mem=0",
          "--immediate=60",
          "--kill-on-bad-exit=1",
          "--wait=0",
          "--chdir=/",
          "--export=ALL",
          "--quiet",
          text("--nodes={}", nodes.size()),
          text("--ntasks={}", nodes.size()),
          "--nodelist=" + join(nodes, ",")};
}

Result<> check_job_id(const std::string& typed) {
  if (typed.empty() || typed.find_first_not_of("0123456789_+") != std::string::npos)
    return fail("{} is not a job id", excerpt(typed));
  return {};
}

Environment environment_outside_jobs() {
  Environment environment = Environment::of_process();
  for (const auto& name : environment.names()) {
    const bool is_option =
        name.starts_with("SLURM_") || name.starts_with("SRUN_") || name.starts_with("STAGEHAND_");
    if (is_option && !name.starts_with("SLURM_CONF")) environment.unset(name);
  }
  return environment;
}

}  // namespace stagehand
