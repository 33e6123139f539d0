#include "job/task_command.hpp"

#include "script/expansion.hpp"
#include "script/launchers.hpp"
#include "stage/in/stage_in.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// Relative to the origin. Slurm looks in the task's directory for a bare name too, after $PATH.
std::optional<std::string> relative_command(const TaskRequest& request, const Role& role,
                                            const Context& context) {
  if (request.is_batch || request.arguments.empty() || !context.layout.starts_inside)
    return std::nullopt;
  const auto place = role.place_in(context.origin);
  if (!place || request.arguments[0].starts_with('/')) return std::nullopt;
  std::string path = normal_path(join_path(*place, request.arguments[0]));
  if (!is_regular_file(join_path(context.origin, path))) return std::nullopt;
  return path;
}

}  // namespace

PathHints read_command(const TaskRequest& request, const Role& role, const Context& context,
                       Environment environment) {
  const Strings& words = request.arguments;
  if (words.empty() || !context.layout.starts_inside) return {};
  if (request.is_batch) {
    set_arguments(environment, words);
    const std::string script = read_file(words[0]).value_or("");
    return is_shell_script(script) ? path_hints_in(script, environment, context.origin)
                                   : PathHints{};
  }
  // A step that starts below the origin is part of a script that is not here to be read.
  if (role.place_in(context.origin) != "") return {};
  return path_hints_in(words, environment, context.origin);
}

std::vector<Spec> command_as_input(const TaskRequest& request, const Role& role,
                                   const Context& context) {
  const auto path = relative_command(request, role, context);
  if (!path || leaves_directory(*path)) return {};
  return {{escape_pattern(*path)}};
}

Result<std::string> bring_command(const Job& job, const TaskRequest& request, const Role& role) {
  const Context& context = job.context();
  const auto path = relative_command(request, role, context);
  if (!path) return "";
  const auto is_staged = [&] {
    return !leaves_directory(*path) && info_of(join_path(context.layout.scratch, *path));
  };
  if (!leaves_directory(*path) && !is_staged()) {
    const Fd lock = TRY(job.workspace.lock());
    if (!is_staged())
      TRY(stage_inputs(job, {{escape_pattern(*path)}}, request.environment, Safety::whole));
  }
  return holds(request.arguments[0], "/") && !is_staged() ? join_path(context.origin, *path) : "";
}

}  // namespace stagehand
