#include "script/containers.hpp"

#include "script/expansion.hpp"
#include "script/launchers.hpp"
#include "script/python_environment.hpp"
#include "sys/path.hpp"

namespace stagehand {

namespace {

void add_binds(const std::string& list, const Environment& variables, ContainerRun& run) {
  for (const auto& item : split(list, ",")) {
    const Strings ends = split(item, ":");
    if (!is_told(item)) run.certainty = Certainty::likely;
    if (ends.empty() || !is_told(item)) continue;
    const std::string outside = normal_path(full_path(ends[0], variables));
    run.binds.push_back(
        {outside, ends.size() > 1 && ends[1].starts_with('/') ? normal_path(ends[1]) : outside});
  }
}

bool is_given_gpus_unasked(const Environment& variables) {
  for (const std::string tool : {"APPTAINER", "SINGULARITY"}) {
    for (const char* vendor : {"_NV", "_ROCM", "_NVCCLI"}) {
      if (!has({"", "0", "false"}, variables.get(tool + vendor))) return true;
    }
    const Strings settings = lines_of(text("/etc/{0}/{0}.conf", lower(tool)));
    if (python_setting(settings, "always use nv") == "yes" ||
        python_setting(settings, "always use rocm") == "yes")
      return true;
  }
  return false;
}

std::optional<ContainerRun> by_pyxis(const Strings& words, const Environment& variables) {
  ContainerRun run{.directory = kUntold};
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    const auto [name, value] = take_option(
        word, words.end(), {"--container-image", "--container-mounts", "--container-workdir"});
    if (name == "--container-image") run.image = full_path(value, variables);
    if (name == "--container-mounts") add_binds(value, variables, run);
    if (name == "--container-workdir") run.directory = value;
    if (name == "--container-name") run.certainty = Certainty::likely;  // it may have been changed
  }
  return run;
}

}  // namespace

std::optional<ContainerRun> container_run(const Strings& words, const Environment& variables) {
  const std::string_view tool = base_name(words[0]);
  if (tool == "srun") return by_pyxis(words, variables);
  const bool is_enroot = tool == "enroot";
  if (!is_enroot && tool != "apptainer" && tool != "singularity") return std::nullopt;
  ContainerRun run{.directory = is_enroot ? kUntold : variables.get("PWD"),
                   .has_gpu = is_enroot || is_given_gpus_unasked(variables)};
  Strings with_value = split(
      "-B --bind --mount -m -o --overlay --env --env-file --pwd --cwd -H --home -W --workdir -S "
      "--scratch --app --hostname --network --security --no-mount --fusemount --conf --rc",
      " ");
  // To Apptainer, these two are switches.
  if (is_enroot) with_value.insert(with_value.end(), {"-e", "-c"});
  std::string action;
  bool is_contained = is_enroot;
  auto word = words.begin() + 1;
  for (; word != words.end() && (action.empty() || word->starts_with('-')); ++word) {
    const auto [name, value] = take_option(word, words.end(), with_value);
    if (!name.starts_with('-')) action = name;
    if (has({"--nv", "--rocm", "--nvccli"}, name) || !is_told(name)) run.has_gpu = true;
    if (has({"-B", "--bind", "-m"}, name) || (is_enroot && name == "--mount"))
      add_binds(value, variables, run);
    if (has({"-o", "--overlay", "--mount", "--env-file", "--app", "-H", "--home"}, name))
      run.certainty = Certainty::likely;
    if (has({"--pwd", "--cwd"}, name)) run.directory = value;
    if (has({"-c", "-C", "--contain", "--containall", "--no-home"}, name)) is_contained = true;
    for (const auto& assignment :
         split(name == "--env" || (is_enroot && name == "-e") ? value : "", ",")) {
      if (const std::string key = assigned_name(assignment); !key.empty())
        run.variables.set(key, assignment.substr(key.size() + 1));
    }
  }
  if (word == words.end() || !is_told(*word) || !has({"exec", "run", "start"}, action))
    return std::nullopt;
  run.image = full_path(*word, variables);
  run.command.assign(word + 1, words.end());
  // The image's own script gets the arguments.
  if (action == "run") run.certainty = Certainty::likely;
  if (!is_contained)
    add_binds(join({variables.get("HOME"), variables.get("PWD"), "/tmp"}, ","), variables, run);
  for (const std::string& prefix : is_enroot ? Strings{} : Strings{"SINGULARITY", "APPTAINER"}) {
    add_binds(variables.get(prefix + "_BIND") + "," + variables.get(prefix + "_BINDPATH"),
              variables, run);
    for (const auto& name : variables.names()) {
      if (name.starts_with(prefix + "ENV_"))
        run.variables.set(name.substr(prefix.size() + 4), variables.get(name));
    }
  }
  std::erase_if(run.binds, [](const files::Bind& bind) { return bind.inside == "/"; });
  return run;
}

std::string container_profile() {
  if (!files::is_folder("/.singularity.d")) return files::head("/etc/environment");
  std::string script;
  for (const char* start : {"10-", "90-", "91-"}) {
    for (const auto& path : files::entries_starting("/.singularity.d/env", start))
      script += files::head(path) + "\n";
  }
  return script;
}

}  // namespace stagehand
