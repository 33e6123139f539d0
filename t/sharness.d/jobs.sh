# shellcheck shell=bash
# Submitting jobs and waiting for them. A JOB argument defaults to the last one submitted.

# wait_until COMMAND...: gives up after $PATIENCE seconds.
wait_until() {
  local deadline=$((SECONDS + ${PATIENCE:-60}))
  until "$@"; do
    if ((SECONDS >= deadline)); then
      echo "gave up waiting for: $*" >&2
      return 1
    fi
    sleep 0.1
  done
}

# submit SBATCH_ARGUMENT...: sets $JOB, and $OUT to its default output file.
submit() {
  JOB=$(sbatch --parsable "$@") || return
  OUT=$PWD/slurm-$JOB.out
}

# job_field NAME [JOB]: a field of `scontrol show job`, a line for each array task.
job_field() {
  scontrol -o show job "${2:-$JOB}" | grep -oP "(^| )$1=\K[^ ]*"
}

# A job leaves the queue only once its epilogs have ended.
job_is_over() {
  local queued
  queued=$(squeue -h -j "${1:-$JOB}") && [[ -z $queued ]]
}

wait_job() {
  wait_until job_is_over "${1:-$JOB}"
}

# run_job SBATCH_ARGUMENT...: submits and waits, whatever the job's outcome.
run_job() {
  submit "$@" && wait_job "$JOB" || return
  [[ ! -f $OUT ]] || cat "$OUT" >&2
}

# submit_script and run_script take the body of a bash script on standard input.
submit_script() { submit "$@" <<<"#!/bin/bash"$'\n'"$(cat)"; }
run_script() { run_job "$@" <<<"#!/bin/bash"$'\n'"$(cat)"; }

# wait_for_line EXTENDED_REGEX [FILE]: by default in the job's output.
wait_for_line() {
  wait_until grep -qsE -- "$1" "${2:-$OUT}"
}

# job_ended STATE [EXIT_CODE:SIGNAL]
job_ended() {
  same "$(job_field JobState | sort -u)" "$1" &&
    { [[ $# == 1 ]] || same "$(job_field ExitCode | sort -u)" "$2"; }
}

# job_is_refused PATTERN SBATCH_ARGUMENT...: sbatch fails with that message, and makes no job.
job_is_refused() {
  local before
  before=$(squeue -ah -t all -o %A | sort) &&
    test_must_fail sbatch "${@:2}" 2>"$SANDBOX/refusal" &&
    has_line "$1" "$SANDBOX/refusal" &&
    same "$(squeue -ah -t all -o %A | sort)" "$before"
}

# came_from_scratch FILE: the job wrote it with `pwd >FILE`, so an unstaged job cannot pass.
came_from_scratch() {
  has_line "^$CLUSTER/scr/[^/]+/[0-9]+$" "$1"
}

# No root has a scratch, and no store has a run: a held scratch lies in one.
scratch_is_empty() {
  local found
  found=$(find "$CLUSTER/scr" -mindepth 2 -maxdepth 2 ! -name .stagehand &&
    find "$CLUSTER" -ignore_readdir_race -maxdepth 4 \
      \( -path '*/.stagehand/[0-9]*' -o -path '*/state-dir/[0-9]*' \
      -o -path '*/state-dir/n?/[0-9]*' \) -print -prune \
      -o \( -name home -o -name 'nfs*' -o -fstype nfs -o -fstype nfs4 \
      -o -name trash -o -name cache -o -name stores \) -prune) && [[ -z $found ]]
}

# fetch_held_results: for a test that has seen them held, so that later ones start clean.
fetch_held_results() {
  local dir
  dir=$(as_user mktemp -d "$SANDBOX/home/$TEST_USER/held.XXXXXX") &&
    as_user stagehand recover "$JOB" --to "$dir" &&
    gc_on n1 n2
}

# gc_on NODE...
gc_on() {
  local node
  for node; do SLURMD_NODENAME=$node stagehand gc || return; done
}

# Removal may go on after the node is released.
scratch_is_removed() {
  PATIENCE=20 wait_until scratch_is_empty
}

# update_job SCONTROL_ARGUMENT...: as the user. Without slurmdbd, Slurm 24.11 and later often drop a
# change of partition, and answer with a stale errno.
update_job() {
  local said status tries
  for ((tries = 0; tries < 500; tries++)); do
    said=$(as_user scontrol update JobId="$JOB" "$@" 2>&1) && return
    status=$?
    [[ $said == "Resource temporarily unavailable"* ]] || break
  done
  echo "$said" >&2
  return "$status"
}

# requeue_onto NODE: requeues the running job, and lets it start again there. slurmd refuses a run
# that starts in the second in which the last one ended.
requeue_onto() {
  scontrol requeuehold "$JOB" &&
    wait_until eval "[[ \$(squeue -h -j $JOB -o %T) == PENDING ]]" &&
    scontrol update JobId="$JOB" ReqNodeList="$1" StartTime=now+2 &&
    scontrol release "$JOB"
}
