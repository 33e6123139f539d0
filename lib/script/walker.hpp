// Following a job's command through its scripts, launchers and environments. None of it is run.
#pragma once

#include "script/containers.hpp"
#include "script/projects.hpp"

namespace stagehand {

struct Shell {
  Environment variables;
  Certainty certainty = Certainty::certain;  // that a command runs, as it is now
  int depth = 0;
};

// A file's text. Empty for an ELF file, which may be too large to read.
std::string script_in(const std::string& path);

// A subclass is told what the walk comes upon.
class Walker {
 public:
  virtual ~Walker() = default;

  // With no command, only the variables count.
  void walk(Strings command, Environment variables, const std::string& directory);

 protected:
  // Before its words are expanded.
  virtual void on_typed(const ShellCommand& /*command*/, const Shell& /*shell*/) {}
  virtual void on_command(const Strings& /*words*/, const Shell& /*shell*/) {}
  // The prefix from which a program runs. It need not be a Python environment.
  virtual void on_environment(const std::string& /*prefix*/) {}
  virtual void on_python(const std::string& prefix, const Strings& words,
                         const Environment& variables, Certainty certainty) = 0;
  // A compiled one, which the job has not rebuilt.
  virtual void on_program(const std::string& /*path*/, const Environment& /*variables*/,
                          Certainty /*certainty*/) {}
  virtual void on_container(const ContainerRun& /*container*/, const Shell& /*shell*/) {}
  virtual void on_installation() = 0;
  virtual void on_unseen_software() {}

  void run(const Strings& words, Shell shell);
  void read_script(const std::string& script, Shell& shell);
  void read_nested(const std::string& script, Shell& shell);

  // Those of the last script that chose an environment or modules.
  [[nodiscard]] const Environment& last_variables() const { return last_; }
  [[nodiscard]] bool has_followed_all() const { return has_followed_ && !has_lost_track_; }

 private:
  void run_launcher(const Strings& words, Shell& shell);
  void run_in_project(const ProjectRun& project, Shell& shell);
  void run_shell(const Strings& words, Shell& shell);
  void run_python(const Strings& words, const Shell& shell);
  void run_file(const Strings& words, Shell& shell);
  void run_script(const std::string& script, Shell& shell);
  void obey(const ShellCommand& command, Shell& shell);
  bool obey_builtin(const Strings& words, const Strings& typed, Shell& shell);
  void evaluate(const Strings& words, const std::string& typed, Shell& shell);
  void source(Strings words, Shell& shell);

  Environment last_;
  Strings replaced_;  // files that the script writes before it runs them
  int commands_ = 0;
  bool rebuilds_ = false;
  bool has_followed_ = false;  // to a program, beyond the job's own script
  bool has_lost_track_ = false;
};

}  // namespace stagehand
