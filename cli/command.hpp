// How a command of the program describes itself. Only main.cpp knows the argument parser.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "store/requests.hpp"

namespace stagehand::cli {

enum Exit : uint8_t { kSuccess = 0, kFailure = 1, kWrongCall = 2 };

struct Parameter {
  enum class Kind : uint8_t {
    flag,            // --name
    value,           // --name VALUE; may repeat
    optional_value,  // --name or --name=VALUE
    operand,
    optional_operand,
    operands,  // all that are left
  };
  Kind kind;
  std::string name;  // without dashes
  std::string help;
  std::string value_name{};
  char letter = 0;  // of its short form
};

// One call of a command.
class Call {
 public:
  Call(std::string config_option, std::map<std::string, Strings> values)
      : config_option_(std::move(config_option)), values_(std::move(values)) {}

  [[nodiscard]] Strings all(const std::string& name) const;
  [[nodiscard]] bool has(const std::string& name) const { return !all(name).empty(); }
  // The last value, or empty.
  [[nodiscard]] std::string get(const std::string& name) const;
  [[nodiscard]] std::string config_path() const;
  // A file that --config names must exist.
  [[nodiscard]] Result<Config> config() const;

 private:
  std::string config_option_;
  std::map<std::string, Strings> values_;
};

struct Subcommand {
  std::string name;  // "copy", or "policy install"
  std::string summary;
  std::string examples;
  std::vector<Parameter> parameters;
  // The exit code. An error is printed, and exits 1.
  std::function<Result<int>(const Call&)> run;
};

inline Parameter json_flag() { return {Parameter::Kind::flag, "json", "Report as JSON"}; }

// This program, and the stagehand-root that was installed with it.
Result<Programs> own_programs();

// Prints the problem, and gives the exit code.
int wrong_call(std::string_view problem);
// A line on standard output, safe for a terminal.
void print_line(std::string_view line);

Subcommand copy_command();
Subcommand gpu_check_command();
Subcommand gpus_command();
Subcommand plan_command();
Subcommand doctor_command();
Subcommand gc_command();
Subcommand get_command();
Subcommand put_command();
Subcommand run_command_alone();
Subcommand recover_command();
Subcommand status_command();
Subcommand tail_command();
Subcommand save_command();
Subcommand usage_command();
Subcommand cache_list_command();
Subcommand cache_drop_command();
Subcommand policy_audit_command();
Subcommand policy_install_command();
Subcommand policy_replay_command();
Subcommand policy_report_command();
Subcommand policy_waive_command();

}  // namespace stagehand::cli
