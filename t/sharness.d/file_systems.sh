# shellcheck shell=bash
# For ./dev filesystems: homes and $NFS on a file system that we did not write, as
# $TEST_FILE_SYSTEM says.
#   seconds   ext4 with small inodes, whose times have no fraction; the scratch is on another such
#   moosefs   MooseFS on loopback; each node, the login node and $NFS_DISK is a client of its own

mount_whole_seconds() {
  mkdir -p "$1" && truncate -s 8G "$1.image" &&
    mkfs.ext4 -qF -I 128 -N 400000 "$1.image" &>/dev/null &&
    mount -o loop "$1.image" "$1" && rmdir "$1/lost+found"
}

moosefs_start() {
  local dir=$SANDBOX/moosefs
  mkdir -p "$dir"/{master,chunks,chunkserver} && echo -n 'MFSM NEW' >"$dir/master/metadata.mfs" &&
    echo '* / rw,alldirs,maproot=0' >"$dir/exports" && echo "$dir/chunks" >"$dir/disks" || return
  printf '%s\n' WORKING_{USER,GROUP}=root "DATA_PATH=$dir/master" \
    "EXPORTS_FILENAME=$dir/exports" >"$dir/master.cfg"
  # It refuses an address of 127.0.0.0/8 for its master.
  ip address add 192.0.2.1/32 dev lo
  printf '%s\n' WORKING_{USER,GROUP}=root "DATA_PATH=$dir/chunkserver" \
    "HDD_CONF_FILENAME=$dir/disks" MASTER_HOST=192.0.2.1 >"$dir/chunkserver.cfg"
  mfsmaster -c "$dir/master.cfg" start && mfschunkserver -c "$dir/chunkserver.cfg" start || return
  # By default a client keeps an ACL for 30 s, and a test would wait for that.
  install /dev/stdin "$dir/client" <<'CLIENT'
#!/bin/sh
mfsmount -H 192.0.2.1 -S "/$1" -o nonempty,mfsxattrcacheto=0 "$2" >/dev/null
CLIENT
  mkdir "$dir/top" && "$dir/client" "" "$dir/top" &&
    mfssetgoal -r 1 "$dir/top" && mfssettrashtime -r 0 "$dir/top" &&
    wait_until eval "[[ \$(stat -fc %a $dir/top) != 0 ]]"
}

# file_system_start: before the cluster starts, and before anything is in a home.
file_system_start() {
  local top=$SANDBOX/$TEST_FILE_SYSTEM
  mkdir -p "$NFS" "$NFS_DISK" "$NFS_CONTROL"
  if [[ $TEST_FILE_SYSTEM == seconds ]]; then
    mount_whole_seconds "$top" && mount_whole_seconds "$SANDBOX/scr" || return
  else
    moosefs_start >&2 && top=$top/top || return
  fi
  cp -a "$SANDBOX/home" "$top" && install -d -m 1777 "$top/nfs" || return
  if [[ $TEST_FILE_SYSTEM == seconds ]]; then
    mount --bind "$top/home" "$SANDBOX/home" && mount --bind "$top/nfs" "$NFS" &&
      mount --bind "$top/nfs" "$NFS_DISK"
    return
  fi
  local client=$SANDBOX/moosefs/client
  # The nodes still get the mounts that a test makes later.
  mount --make-rshared / && "$client" home "$SANDBOX/home" &&
    "$client" nfs "$NFS" && "$client" nfs "$NFS_DISK" || return
  export SLURMD_WRAPPER=$SANDBOX/moosefs/node
  install /dev/stdin "$SLURMD_WRAPPER" <<WRAPPER
#!/bin/sh
cd / && exec unshare --mount --propagation slave sh -c 'umount -l $SANDBOX/home $NFS &&
  $client home $SANDBOX/home && $client nfs $NFS && exec "\$@"' - "\$@"
WRAPPER
}
