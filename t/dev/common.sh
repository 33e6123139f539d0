# shellcheck shell=bash
# What the ./dev commands share. They run at the top of the checkout.
set -euo pipefail

STAGEHAND_BUILD=$(realpath -m "${STAGEHAND_BUILD:-build}")
export STAGEHAND_BUILD

die() {
  echo "dev: $*" >&2
  exit 1
}

need_root() {
  ((EUID == 0)) || die "this needs root, to run a private Slurm cluster: sudo ./dev ${0##*/}"
}

# The given files, or else all that git would track.
source_files() {
  local file files
  if (($#)); then
    files=$(realpath -e --relative-to=. -- "$@") || return
  else
    files=$(git -c safe.directory="$PWD" ls-files --cached --others --exclude-standard) || return
  fi
  while read -r file; do
    [[ ! -f $file ]] || echo "$file"
  done <<<"$files"
}
