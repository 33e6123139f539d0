#include "gpu/software/survey.hpp"

#include <unistd.h>

#include <algorithm>

#include "gpu/binary/image.hpp"
#include "gpu/software/inventory.hpp"
#include "script/activation.hpp"
#include "script/files.hpp"
#include "script/walker.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/record.hpp"

namespace stagehand {
namespace {

bool hides_gpus(const Environment& variables) {
  return std::ranges::any_of(Strings{"CUDA", "ROCR", "HIP"}, [&](const std::string& vendor) {
    return has({"", "-1", "none", "NoDevFiles"},
               variables.find(vendor + "_VISIBLE_DEVICES").value_or("0"));
  });
}

class Surveyor final : public Walker {
 public:
  explicit Surveyor(const Environment& variables) : inventory_(variables) {}

  Software software() && {
    inventory_.add_surroundings(last_variables(), has_followed_all());
    return std::move(inventory_).software();
  }

 private:
  void on_python(const std::string& prefix, const Strings& words, const Environment& variables,
                 Certainty certainty) override {
    if (!hides_gpus(variables)) inventory_.add_python(prefix, words, variables, certainty);
  }

  void on_program(const std::string& path, const Environment& variables,
                  Certainty certainty) override {
    if (!hides_gpus(variables)) inventory_.add_program(path, variables, certainty);
  }

  void on_container(const ContainerRun& container, const Shell& shell) override {
    if (files::is_in_container() || hides_gpus(shell.variables)) return;
    if (!container.has_gpu)
      return inventory_.add({{{.certainty = Certainty::likely,
                               .builds = {{Build::Kind::gpu_hidden, container.image}}}}});
    auto image = Image::open(container.image);
    // So that a container that is given the GPU shows, whatever is in it.
    inventory_.add(
        {{{.certainty = Certainty::possible, .builds = {{Build::Kind::opaque, container.image}}}}});
    if (!image) return;
    const files::Inside inside(container.image, std::move(*image), container.binds);
    Shell within{{}, std::max(shell.certainty, container.certainty), shell.depth};
    for (const char* name : {"HOME", "PYTHONPATH", "PYTHONNOUSERSITE", "HSA_XNACK"}) {
      if (const auto value = shell.variables.find(name)) within.variables.set(name, *value);
    }
    within.variables.set("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    Surveyor inner(within.variables);
    inner.read_script(container_profile(), within);
    for (const auto& name : container.variables.names())
      within.variables.set(name, container.variables.get(name));
    within.variables.set("PWD", container.directory);
    inner.run(container.command.empty() ? Strings{"python3"} : container.command, within);
    inventory_.add(std::move(inner.inventory_).software());
  }

  void on_installation() override { inventory_.doubt_packages(); }
  void on_unseen_software() override { inventory_.doubt_surroundings(); }

  Inventory inventory_;
};

// A child that is stuck in a file system cannot be killed, and whoever reads a pipe would wait.
void let_go_of_pipes() {
  constexpr int most_inherited = 64;
  for (int descriptor = 0; descriptor < most_inherited; ++descriptor) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0) continue;
    if (descriptor <= STDERR_FILENO || S_ISFIFO(status.st_mode)) silence(descriptor);
  }
}

}  // namespace

Software survey_command(const Strings& command, Environment variables,
                        const std::string& directory) {
  Surveyor surveyor(variables);
  surveyor.walk(command, std::move(variables), directory);
  return std::move(surveyor).software();
}

Software survey_path(const std::string& path, Environment variables, const std::string& directory,
                     Strings arguments) {
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"})
    variables.unset(name);
  const std::string full = tidy_path(join_path(directory, path));
  const bool is_environment = files::is_folder(full);
  const bool is_binary = !is_environment && files::is_file(full) && script_in(full).empty();
  // The question is about this path, whatever else is active.
  if (is_environment || is_binary) {
    for (const char* name :
         {"CONDA_PREFIX", "VIRTUAL_ENV", "PYTHONPATH", "EBPYTHONPREFIXES", "LOADEDMODULES"}) {
      variables.unset(name);
    }
  }
  if (files::is_folder(full + "/.singularity.d") || (!is_environment && Image::open(full))) {
    arguments.insert(arguments.begin(), {"apptainer", "exec", "--nv", full});
    return survey_command(arguments, variables, directory);
  }
  arguments.insert(arguments.begin(), info_of(full) ? full : path);
  if (!is_environment) return survey_command(arguments, variables, directory);
  activate(full, variables);
  return survey_command({}, variables, directory);
}

Result<Software> within_limit(const std::function<Software()>& survey, Milliseconds limit) {
  const auto work = [&]() -> Result<std::string> {
    let_go_of_pipes();
    return encode_record(survey());
  };
  return decode_record<Software>(TRY(run_forked(work, limit)), "the list of the job's software");
}

}  // namespace stagehand
