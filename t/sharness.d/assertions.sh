# shellcheck shell=bash
# Checks that say what they found when they fail.

# same ACTUAL EXPECTED
same() {
  [[ $1 == "$2" ]] && return
  printf 'expected: %s\n   found: %s\n' "$2" "$1" >&2
  return 1
}

# file_is FILE LINE...
file_is() {
  printf '%s\n' "${@:2}" | diff -u - "$1"
}

# has_line EXTENDED_REGEX FILE
has_line() {
  grep -qE -- "$1" "$2" && return
  echo "no line of $2 matches $1:" >&2
  cat -- "$2" >&2
  return 1
}

# has_no_line EXTENDED_REGEX FILE: the file must exist.
has_no_line() {
  grep -E -- "$1" "$2" >&2
  (($? == 1))
}

# files_are DIR PATH...: all that DIR holds, besides directories, Slurm's output files, and the
# record of what was saved with a checkpoint. DIR must exist.
files_are() {
  [[ -e $1 ]] || { echo "there is no directory $1" >&2 && return 1; }
  diff -u <(printf '%s\n' "${@:2}" | sed '/^$/d' | sort) \
    <(find "$1" ! -type d ! -name 'slurm-*.out' ! -name '.stagehand-saved-*' -printf '%P\n' | sort)
}

describe_tree() {
  find "$1" -mindepth 1 ! -name 'slurm-*.out' -printf '%P %y %m %u:%g %l\n' | sort
}

# same_tree DIR DIR: names, kinds, modes, owners, link targets and contents.
same_tree() {
  diff -u <(describe_tree "$1") <(describe_tree "$2") &&
    diff -r --no-dereference --exclude='slurm-*.out' "$1" "$2"
}
