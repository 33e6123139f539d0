# shellcheck shell=bash
# Trying the policy on a cluster that has it installed.

reset_policy() { scancel -u alice && default_config && stagehand policy install >/dev/null; }

# try_policy SETTINGS: installs them for this case.
try_policy() {
  test_when_finished reset_policy &&
    add_config "policy: $1" &&
    stagehand policy install >&2 &&
    new_workdir
}

accepted() { sbatch --test-only "$@" --wrap true; }

# Whether slurmdbd knows that $JOB has completed.
is_recorded() { [[ $(sacct -nXP -j "$JOB" -o State) == COMPLETED ]]; }
