// The stagehand program: finds the command, and parses its arguments.
#include <config.h>
#include <malloc.h>

#include <CLI/CLI.hpp>

#include "cli/command.hpp"
#include "cli/node.hpp"
#include "sys/messages.hpp"

namespace stagehand::cli {
namespace {

using Kind = Parameter::Kind;

std::vector<Subcommand> subcommands() {
  return {plan_command(),
          run_command_alone(),
          get_command(),
          put_command(),
          copy_command(),
          recover_command(),
          status_command(),
          tail_command(),
          save_command(),
          cache_list_command(),
          cache_drop_command(),
          gpu_check_command(),
          gpus_command(),
          gc_command(),
          usage_command(),
          doctor_command(),
          policy_install_command(),
          policy_audit_command(),
          policy_waive_command(),
          policy_report_command(),
          policy_replay_command()};
}

CLI::Option* declare(CLI::App& app, const Parameter& parameter) {
  const std::string dashed =
      (parameter.letter == 0 ? "" : text("-{},", parameter.letter)) + "--" + parameter.name;
  switch (parameter.kind) {
    case Kind::flag:
      return app.add_flag(dashed)->description(parameter.help);
    case Kind::optional_value:
      return app.add_flag(dashed)->description(parameter.help)->take_all();
    case Kind::value:
      return app.add_option(dashed)
          ->description(parameter.help)
          ->type_name(parameter.value_name)
          ->take_all();
    case Kind::operand:
      return app.add_option(parameter.name)->description(parameter.help)->required();
    case Kind::optional_operand:
      return app.add_option(parameter.name)->description(parameter.help);
    case Kind::operands:
      break;
  }
  return app.add_option(parameter.name)
      ->description(parameter.help)
      ->expected(0, -1)
      ->allow_extra_args();
}

struct Declared {
  Subcommand command;
  CLI::App* app;
  std::map<std::string, CLI::Option*> options{};
};

Declared declare(CLI::App& top, const Subcommand& command) {
  const Strings words = split(command.name, " ");
  Declared declared{command, (words.size() > 1 ? *top.get_subcommand(words[0]) : top)
                                 .add_subcommand(words.back(), command.summary)};
  declared.app->footer("Examples:\n" + command.examples);
  for (const auto& parameter : command.parameters) {
    declared.options[parameter.name] = declare(*declared.app, parameter);
  }
  return declared;
}

int run(const Declared& chosen, const std::string& config, const Strings& literal) {
  std::map<std::string, Strings> values;
  for (const auto& [name, option] : chosen.options) values[name] = option->results();
  if (!literal.empty()) {
    const auto& parameters = chosen.command.parameters;
    const auto rest = std::ranges::find(parameters, Kind::operands, &Parameter::kind);
    if (rest == parameters.end()) return wrong_call("too many arguments; see stagehand --help");
    Strings& operands = values[rest->name];
    operands.insert(operands.end(), literal.begin(), literal.end());
  }
  const auto status = chosen.command.run(Call(config, std::move(values)));
  if (!status) complain(status.error().message);
  return status.value_or(kFailure);
}

int dispatch(int argc, char** argv) {
  CLI::App top("Stages Slurm jobs' files on node-local scratch, and checks their GPUs.",
               "stagehand");
  std::string config;
  top.add_option("--config", config, "The stagehand.yaml to read")->type_name("FILE");
  top.set_version_flag("--version", "stagehand " PACKAGE_VERSION);
  top.fallthrough();
  top.add_subcommand("policy", "Manage the job_submit policy");
  top.add_subcommand("cache", "List or drop your cached inputs on this node");
  std::vector<Declared> all;
  for (const auto& command : subcommands()) all.push_back(declare(top, command));
  top.require_subcommand(0, 1);
  top.footer("See 'stagehand COMMAND --help', and stagehand(1).");
  // CLI11 would read "[a,b]" as a list, so what follows "--" in a command's words goes round it.
  char** const end = argv + argc;
  char** const dashes = std::ranges::find(argv, end, std::string_view("--"));
  const bool takes_words = std::ranges::any_of(all, [&](const Declared& declared) {
    return std::ranges::count(declared.command.parameters, Kind::operands, &Parameter::kind) > 0 &&
           std::ranges::find(argv, dashes, std::string_view(declared.command.name)) != dashes;
  });
  const Strings literal(takes_words && dashes != end ? dashes + 1 : end, end);
  try {
    top.parse(takes_words ? static_cast<int>(dashes - argv) : argc, argv);
  } catch (const CLI::Success& request) {
    return top.exit(request);
  } catch (const CLI::ParseError& error) {
    if (top.get_subcommands().empty() && !top.remaining().empty() &&
        !top.remaining()[0].starts_with('-')) {
      Strings names;
      for (const auto& declared : all) names.push_back(declared.command.name);
      const std::string typed = top.remaining()[0];
      return wrong_call(
          text("unknown command {}; did you mean '{}'?", excerpt(typed), nearest(typed, names)));
    }
    return wrong_call(text("{}; see stagehand --help", error.what()));
  }
  for (const auto& declared : all) {
    if (declared.app->parsed()) return run(declared, config, literal);
  }
  std::cerr << top.help();
  return kWrongCall;
}

}  // namespace
}  // namespace stagehand::cli

int main(int argc, char** argv) try {
  // Each arena reserves 64 MiB of address space, which a job's "ulimit -v" counts.
  mallopt(M_ARENA_MAX, 2);
  // The plugin's calls are on every job's path, so they skip the parser.
  if (argc == 3 && std::string_view(argv[1]) == "node") return stagehand::cli::serve_node(argv[2]);
  return stagehand::cli::dispatch(argc, argv);
} catch (const std::exception& error) {
  stagehand::complain(error.what());
  return stagehand::cli::kFailure;
}
