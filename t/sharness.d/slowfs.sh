# shellcheck shell=bash
# A file server that can misbehave: t/tools/slowfs, mounted at $NFS with root squashed.

NFS=$SANDBOX/nfs
NFS_DISK=$SANDBOX/nfs-disk # the same files, for root and for checks during a fault
NFS_CONTROL=$SANDBOX/nfs-control

# nfs_start [SLOWFS_OPTION...]: fails where there is no FUSE.
nfs_start() {
  [[ -z ${TEST_FILE_SYSTEM-} ]] || return 0
  mkdir -p "$NFS" "$NFS_DISK" "$NFS_CONTROL" &&
    mount -t tmpfs -o mode=1777 tmpfs "$NFS_DISK" &&
    "$STAGEHAND_BUILD/t/tools/slowfs" "$NFS_DISK" "$NFS" --control "$NFS_CONTROL" "$@"
}

nfs_start_or_skip() {
  nfs_start "$@" && return
  # shellcheck disable=SC2034 # for sharness
  skip_all='FUSE is not available'
  test_done
}

# new_nfs_workdir: enters a new directory through $NFS_DISK, and sets $ON_NFS to its other name.
new_nfs_workdir() {
  local dir
  dir=$(as_user mktemp -d "$NFS_DISK/work.XXXXXX") && cd "$dir" || return
  # shellcheck disable=SC2034 # for the tests
  ON_NFS=$NFS/${dir##*/}
}

# counted NAME: a count of the server's. It reports late, so a call of our own marks how far it is.
counted() {
  local marks
  marks=$(grep ^statfs "$NFS_CONTROL/stats") && stat -f "$NFS" >/dev/null &&
    wait_until eval "! grep -qx '$marks' $NFS_CONTROL/stats" &&
    grep -oP "^$1 \K.+" "$NFS_CONTROL/stats"
}

# fault NAME [CONTENTS]: hang, eio, quota or quota-on-close.
fault() { printf %s "${2-}" >"$NFS_CONTROL/$1"; }
end_faults() { rm -f "$NFS_CONTROL"/{hang,eio,quota,quota-on-close}; }
