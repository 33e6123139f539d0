# shellcheck shell=bash
# Debian systems in folders, which is how ./dev gets other releases of Slurm.

declare -A suite_with=([22.05]=bookworm [24.11]=trixie [26.05]=sid)
systems=$(realpath -m "${STAGEHAND_SYSTEMS:-$STAGEHAND_BUILD/systems}")

# make_system SUITE: does nothing if it is there.
make_system() {
  local root=$systems/$1
  [[ ! -e $root/.ready ]] || return 0
  t/dev/packages systems
  echo "dev: installing Debian $1 in $root"
  rm -rf --one-file-system "$root"
  mkdir -p "$root"
  # What debootstrap mounts goes with the namespace, however it ends.
  unshare --mount debootstrap --variant=minbase "$1" "$root" \
    ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >/dev/null
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d" # start no daemon
  echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throwaway"
  # Packages are fetched as this machine fetches them.
  apt-config dump Acquire::http Acquire::https Acquire::Check-Valid-Until Acquire::Check-Date \
    >"$root/etc/apt/apt.conf.d/host"
  touch "$root/.ready"
}

# copy_source_to SUITE: as /src. A copy, since each system has its own release of automake.
copy_source_to() {
  mkdir -p "$systems/$1/src"
  find "$systems/$1/src" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
  source_files | tar -cT - | tar -xC "$systems/$1/src"
}

# in_system SUITE COMMAND...: runs it in /src.
in_system() {
  cp /etc/hosts /etc/resolv.conf "$systems/$1/etc/"
  # Not chroot: job_container/tmpfs enters a mount namespace, which would lead out of one.
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount bash -ec '
    mount --bind "$1" "$1" && cd "$1"
    for dir in proc dev sys; do mount --rbind /$dir $dir; done
    pivot_root . mnt && hash -r && umount --lazy --no-mtab /mnt && cd /src
    exec env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 TERM="${TERM-}" \
      CXXFLAGS=-O2 "${@:2}"' \
    bash "$systems/$1" "${@:2}"
}
