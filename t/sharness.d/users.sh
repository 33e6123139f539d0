# shellcheck shell=bash
# Tests run as root, and act as $TEST_USER (alice or bob) through these.

TEST_USER=alice

# The time limit turns a hang into one failed test.
as_user() {
  timeout --foreground --kill-after=10 "${PATIENCE:-120}" \
    setpriv --reuid "$TEST_USER" --regid "$TEST_USER" --init-groups \
    env HOME="$SANDBOX/home/$TEST_USER" USER="$TEST_USER" LOGNAME="$TEST_USER" SHELL=/bin/bash "$@"
}

sbatch() { as_user sbatch "$@"; }
srun() { as_user srun "$@"; }
salloc() { as_user salloc "$@"; }
scancel() { as_user scancel "$@"; }

# Enters a new, empty directory in the user's home.
new_workdir() {
  local dir
  dir=$(as_user mktemp -d "$SANDBOX/home/$TEST_USER/work.XXXXXX") && cd "$dir" || return
}

# write_file PATH <CONTENTS
write_file() {
  as_user mkdir -p -- "$(dirname -- "$1")" && as_user tee -- "$1" >/dev/null
}

# make_files PATH...: each holds its own path.
make_files() {
  local path
  for path; do write_file "$path" <<<"$path" || return; done
}

# write_script PATH <BODY
write_script() {
  { echo '#!/bin/bash' && cat; } | write_file "$1" && chmod +x -- "$1"
}
