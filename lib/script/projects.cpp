#include "script/projects.hpp"

#include <algorithm>
#include <map>

#include "script/expansion.hpp"
#include "script/files.hpp"
#include "script/launchers.hpp"
#include "script/python_environment.hpp"
#include "sys/path.hpp"

namespace stagehand {

namespace {

// The nearest at or above `start` that has one of the names. Otherwise `start`.
std::string directory_with(const std::string& start, const Strings& names) {
  for (std::string directory = start; directory.size() > 1;
       directory = std::string(parent_path(directory))) {
    if (std::ranges::any_of(names, [&](const std::string& name) {
          return files::is_file(join_path(directory, name));
        }))
      return directory;
  }
  return start;
}

// Its name there ends in a hash of the project's path, so it is known only if no other has that
// name.
std::string poetrys_own(const std::string& project, const Environment& variables) {
  const std::string cache =
      variables.find("XDG_CACHE_HOME").value_or(variables.get("HOME") + "/.cache");
  const std::string name = lower(python_setting(lines_of(project + "/pyproject.toml"), "name"));
  const Strings found = files::entries_starting(
      variables.find("POETRY_VIRTUALENVS_PATH").value_or(cache + "/pypoetry/virtualenvs"),
      name + "-");
  return found.size() == 1 ? found[0] : "";
}

}  // namespace

std::optional<ProjectRun> project_run(const Strings& words, const Environment& variables) {
  static const Strings with_value = split(
      "--project --directory -C -P --manifest-path -e --environment --with --with-requirements "
      "--with-editable --extra --group "
      "--no-group --only-group --python -p --package --env-file --index --config-file --cache-dir",
      " ");
  const std::string_view tool = base_name(words[0]);
  if (!has({"uv", "pixi", "poetry"}, tool)) return std::nullopt;
  std::map<std::string, std::string> options;
  bool runs = false;
  auto word = words.begin() + 1;
  for (; word != words.end() && *word != "-m" && (!runs || word->starts_with('-')); ++word) {
    if (!word->starts_with('-') && *word != "run") return std::nullopt;
    runs = runs || *word == "run";
    const auto [name, value] = take_option(word, words.end(), with_value);
    options[name] = value;
  }
  if (!runs) return std::nullopt;
  const auto value_of = [&](const Strings& names, const std::string& otherwise) {
    const auto given = std::ranges::find_if(
        names, [&](const std::string& name) { return options.contains(name); });
    return given == names.end() ? otherwise : options[*given];
  };
  const std::string start = normal_path(full_path(
      value_of({"--project", "--directory", "--manifest-path", "-C", "-P"}, "."), variables));
  const std::string project = directory_with(
      start, tool == "pixi" ? Strings{"pixi.toml", "pyproject.toml"} : Strings{"pyproject.toml"});
  ProjectRun run{project + "/.venv", {word, words.end()}, Certainty::likely};
  if (tool == "pixi") {
    run.prefix = join_path(project, ".pixi/envs/" + value_of({"-e", "--environment"}, "default"));
    if (options.contains("--as-is") || options.contains("--no-install"))
      run.certainty = Certainty::certain;
  } else if (tool == "uv") {
    // The members of a workspace share the environment beside its lock file.
    run.prefix = join_path(directory_with(project, {"uv.lock", ".venv/pyvenv.cfg"}),
                           variables.find("UV_PROJECT_ENVIRONMENT").value_or(".venv"));
    if (options.contains("--active")) run.prefix = variables.get("VIRTUAL_ENV");
    const bool is_as_it_is =
        options.contains("--no-sync") || has({"1", "true"}, variables.get("UV_NO_SYNC"));
    if (is_as_it_is && value_of({"--with", "--with-requirements", "--with-editable", "--isolated",
                                 "--no-project", "--directory"},
                                "-") == "-")
      run.certainty = Certainty::certain;
    if (!run.command.empty() && (run.command[0].ends_with(".py") || run.command[0] == "-m"))
      run.command.insert(run.command.begin(), "python");
  } else if (!variables.get("VIRTUAL_ENV").empty()) {
    run.prefix = variables.get("VIRTUAL_ENV");
  } else if (is_python_environment(run.prefix)) {
    run.certainty = Certainty::certain;
  } else {
    run.prefix = poetrys_own(project, variables);
  }
  return run;
}

}  // namespace stagehand
