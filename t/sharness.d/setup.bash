# shellcheck shell=bash
# What a numbered test sources: it moves the test into a sandbox and loads sharness, which in turn
# loads the *.sh files of this directory.

SHARNESS_TEST_SRCDIR=$(realpath "$(dirname "$0")")
SOURCE_DIR=$(dirname "$SHARNESS_TEST_SRCDIR")
STAGEHAND_BUILD=$(realpath -m "${STAGEHAND_BUILD:-$SOURCE_DIR/build}")
export STAGEHAND_BUILD

if [[ -z ${SANDBOX-} || ! /etc/hosts -ef $SANDBOX/etc/hosts ]]; then
  if ((EUID != 0)); then
    echo '1..0 # SKIP a private Slurm cluster needs root'
    exit 0
  fi
  exec "$SOURCE_DIR/t/tools/sandbox" bash "$0" "$@"
fi

SHARNESS_TEST_DIRECTORY=$SANDBOX SHARNESS_BUILD_DIRECTORY=$SANDBOX/bin
# shellcheck source=/dev/null
. /usr/share/sharness/sharness.sh --chain-lint "$@"

# Under make, what the tests print belongs in the log but not in the TAP stream.
[[ -z ${TEST_LOG_TO_STDERR-} ]] || exec 3>&2 4>&2

if [[ -n ${STAGEHAND_GUEST-} ]]; then
  PATIENCE=${PATIENCE:-180}
  kernel_homes_start || bail_out "no NFS server"
  cleanup kernel_nfs_stop
fi

# SIMULATED is for a case that needs the faults, counts or caches of slowfs.
if [[ -n ${TEST_FILE_SYSTEM-} ]]; then
  file_system_start || bail_out "cannot start $TEST_FILE_SYSTEM"
else
  test_set_prereq SIMULATED
fi
[[ ${TEST_FILE_SYSTEM-} == moosefs ]] || test_set_prereq ONE_CLIENT
[[ ${TEST_FILE_SYSTEM-} == seconds ]] ||
  { test_set_prereq FUSE_SERVER && test_set_prereq BIRTH_TIMES; }

new_workdir
