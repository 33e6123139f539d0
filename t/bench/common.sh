# shellcheck shell=bash
# What the benchmarks share. Each runs in t/tools/sandbox, from the top of the checkout.
set -euo pipefail

SOURCE_DIR=$PWD
PATH=$SANDBOX/bin:$PATH
export LC_ALL=C
. t/sharness.d/cluster.sh
. t/sharness.d/users.sh
. t/sharness.d/jobs.sh

# seconds COMMAND...: prints how long it took.
seconds() {
  local start=$EPOCHREALTIME
  "$@" >&2 || return
  calculate "$EPOCHREALTIME - $start"
}

calculate() { awk "BEGIN { print ($1) }"; }

median() {
  printf '%s\n' "$@" | sort -g | awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }'
}

# From the call of srun to the first thing that its command does, in milliseconds.
start_up() {
  # shellcheck disable=SC2016 # for the inner shell
  as_user bash -c 'start=$EPOCHREALTIME
    echo "($(srun -w n1 "$@" date +%s.%N 2>/dev/null) - $start) * 1000"' - "$@" |
    { read -r sum && calculate "$sum"; }
  wait_until queue_is_empty
}
queue_is_empty() { [[ -z $(squeue -h) ]]; }
