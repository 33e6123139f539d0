#include "slurm/slurm_command.hpp"

#include <config.h>

#include "sys/process.hpp"

namespace stagehand {

std::string slurm_program(const std::string& name) {
  // sudo and systemd drop a Slurm outside /usr from $PATH.
  return find_program(name, Environment::of_process().get("PATH") + ":" SLURM_PREFIX "/bin")
      .value_or(name);
}

Result<Strings> ask_slurm(Strings arguments) {
  Environment environment = Environment::of_process();
  for (const auto& name : environment.names()) {
    for (const char* prefix : {"SINFO_", "SQUEUE_", "SCONTROL_", "SLURM_CLUSTERS"}) {
      if (name.starts_with(prefix)) environment.unset(name);
    }
  }
  environment.set("SLURM_BITSTR_LEN", "0");  // or long lists of array tasks are cut short
  arguments[0] = slurm_program(arguments[0]);
  return split(TRY(output_of({.arguments = std::move(arguments), .environment = environment})),
               "\n");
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

Result<std::vector<QueueRow>> ask_queue(const Strings& columns, const Strings& selection) {
  Strings arguments{"squeue", "--all", "--noheader", "--Format=" + join(columns, ":|,") + ":"};
  arguments.insert(arguments.end(), selection.begin(), selection.end());
  std::vector<QueueRow> rows;
  for (const auto& line : TRY(ask_slurm(arguments))) {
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

}  // namespace stagehand
