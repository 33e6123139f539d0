#include "script/hints.hpp"

#include "harness.hpp"
#include "script/launchers.hpp"

namespace stagehand {
namespace {

struct Project {
  TempDir top;

  [[nodiscard]] Hints read(const std::string& script) const {
    const Environment variables(Strings{"HOME=" + top.path(), "PATH=/usr/bin", "SLURM_JOB_ID=42"});
    return hints_of({"bash", top.write("job", script)}, variables, top.path());
  }
};

TEST(company_is_found_however_the_command_is_reached) {
  const Project project;
  project.top.write("helper.sh", "git pull\n");
  project.top.write("driver.py", "import submitit\n");
  for (const char* script : {"git pull",
                             "/usr/bin/git pull",
                             "srun -n1 git pull",
                             "x=$(git log)",
                             "echo \"it's `git log`\"",
                             "bash helper.sh",
                             ". ./helper.sh",
                             "sh -c 'cd x; git pull'",
                             "f() { git pull; }",
                             "ls | xargs -n1 git add",
                             "uv run snakemake",
                             "python3 -m snakemake",
                             "python3 driver.py",
                             "until [ -z \"$(squeue -h)\" ]; do sleep 1; done",
                             "while [[ $(squeue | wc -l) > 1 ]]; do :; done",
                             "while (( $(squeue | wc -l) )); do :; done",
                             "sacct -j $child",
                             "squeue -j 421",
                             "trap 'git commit -a' EXIT",
                             "java -jar cromwell-85.jar run",
                             "scontrol show job 7"})
    EXPECT_EQ(std::string(project.read(script).company.empty() ? script : ""), "");
}

TEST(words_that_are_not_run_suggest_no_company) {
  const Project project;
  project.top.write(".bashrc", "branch() { git branch; }\n");
  for (const char* script :
       {"# git pull", "echo git squeue", "echo '$(git log)'", "cat <<E\ngit pull\nE",
        "source ~/.bashrc", "sacct -j $SLURM_JOB_ID", "scontrol show job $SLURM_JOB_ID",
        "scontrol show hostnames", "left=$(squeue -h -j $SLURM_JOB_ID -o %L)", "sbatch job"})
    EXPECT_EQ(project.read(script).company, "");
}

TEST(a_log_is_named_by_its_path_or_by_a_glob_that_is_not_a_bare_star) {
  const Project project;
  project.top.write(".bashrc", "lastlog() { ls slurm-*.out; }\n");
  const std::string log = project.top.path("slurm-42.out");
  for (const char* script :
       {"gzip slurm-$SLURM_JOB_ID.out", "mv *.out logs", "cd $X; tail slurm-$Y.out",
        "prog --log=$PWD/slurm-42.out", "prog >>slurm-42.out",
        "trap \"mv slurm-$SLURM_JOB_ID.out logs\" EXIT"})
    EXPECT_EQ(std::string(project.read(script).names(log) ? "" : script), "");
  for (const char* script : {"ls *", "for m in a b; do prog >$m.out; done",
                             "echo $(hostname)-$(date)", "source ~/.bashrc", "cat $X",
                             "cat old/*.out", "cat slurm-41.out", "#SBATCH -o slurm-42.out"})
    EXPECT_EQ(std::string(project.read(script).names(log) ? script : ""), "");
}

TEST(an_environment_is_replaced_by_removing_moving_or_making_it) {
  const Project project;
  const std::string prefix = project.top.path("envs/mine");
  for (const char* script :
       {"rm -rf envs/mine", "rm -r envs", "rm -r ./*", "cd envs; mv mine old",
        "python3 -m venv --clear envs/mine", "virtualenv ~/envs/mine",
        "conda create -y -n mine python", "conda env remove --prefix=envs/mine"})
    EXPECT_EQ(std::string(project.read(script).replaces(prefix) ? "" : script), "");
  for (const char* script :
       {"rm -rf envs/mine/lib/x", "rm -rf $X", "rm -rf $X/*", "mv wheel envs/mine",
        "mv -t envs wheel", "mv wheel . -f", "python3 -m venv other", "conda activate mine"})
    EXPECT_EQ(std::string(project.read(script).replaces(prefix) ? script : ""), "");
}

TEST(only_the_interpreter_makes_a_shell_script) {
  for (const char* line : {"#!/bin/sh\n", "#! /bin/bash -l\r\n", "#!/usr/bin/env -S A=1 zsh -e\n"})
    EXPECT(is_shell_script(line));
  for (const char* line : {"#!/share/python3\n", "#!/usr/bin/env wish\n", "#!\n", "sh\n"})
    EXPECT(!is_shell_script(line));
}

}  // namespace
}  // namespace stagehand
