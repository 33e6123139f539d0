# shellcheck shell=bash
# What a release with version 2 of a run's directory left on a node. NEVER CHANGE THIS FILE: every
# later release must open what it writes. A new version gets a new file.
#
# The job was alice's (uid 61001), from /run/node/home/run, with its root at /run/node/scr:
#   --stage --stage-exclude=big
#   echo 1 >>rows; echo early >early; echo brief >brief; stagehand put
#   rm brief gone theirs; mv old new; mv dir moved; echo changed >edited; echo 2 >>rows
# Before the put, someone else appended to rows. At the end the job could append there, but create
# nothing, and so it is held. The text and the checksums are as that release stored them. Inodes and
# times cannot be stored, so the job is played again here. Plans, cache entries and resume lists were
# still at version 1.

# shellcheck source=version-1.sh
. "$(dirname "${BASH_SOURCE[0]}")/version-1.sh"

V2_ORIGIN=/run/node/home/run V2_RUN=/run/node/scr/.stagehand/42.n1.5ef72ed3
V2_WORK=$V2_RUN/work V2_COPY=$V2_RUN/work/copy

# key_of TEXT: 64 bits of FNV-1a.
key_of() {
  local hash=0xcbf29ce484222325 byte
  for byte in $(printf %s "$1" | od -An -v -tu1); do hash=$(((hash ^ byte) * 0x100000001b3)); done
  echo "$hash"
}

add_baseline_numbers() {
  local number i byte
  for number; do
    for ((i = 0; i < 64; i += 8)); do printf -v byte '\\x%02x' $((number >> i & 255)) && printf %b "$byte"; done
  done >>"$V2_WORK/baselines"
}

# add_baseline NAME SIZE CHECKSUM OFFSET KIND: 1 is whole, 2 is appended, and 3 is about to append.
add_baseline() {
  add_baseline_numbers "$(key_of "$1")" "$(key_of "$V2_ORIGIN/$1")" "$(stat -c %i "$V2_COPY/$1")" "${@:2}"
}

# add_returned NAME [ROLE_FIELD]: role 1 lets the job's deletion reach the origin.
add_returned() {
  local size modified changed
  read -r size modified changed < <(version_of "$V2_ORIGIN/$1" 1-3)
  echo "1;name=$1${2-};mode=33188;size=$size;modified=$modified;changed=$changed;inode=$(stat -c %i "$V2_COPY/$1");end=1" \
    >>"$V2_WORK/returned"
}

# add_fact KIND PART...: as fact in version-1.sh, but faster.
add_fact() {
  python3 -IS - "$@" >>"$V2_WORK/manifest" <<'PYTHON'
import sys
data, state = sys.argv[1].encode(), 0x6c62272e07bb014262b821756295c58d
for part in sys.argv[2:]:
    name, number = (part[2:], len(part) - 2) if part.startswith("n:") else ("", int(part))
    data += name.encode() + number.to_bytes(8, "little", signed=True)
for byte in data:
    state = (state ^ byte) * (1 << 88 | 0x13b) % (1 << 128)
sys.stdout.buffer.write(state.to_bytes(16, "little"))
PYTHON
}

# shellcheck disable=SC2046 # a version is several parts
add_delivered() { add_fact d "n:$1" $(version_of "$V2_COPY/$1" 1-4) "n:$V2_ORIGIN/$1"; }

# store_state PHASE HELD_SINCE SCRATCH: both files are padded, to be rewritten in place.
store_state() {
  printf '%-257s\n' "1;phase=$1;manifest=400;refused=;handed_over=0;layout=1%3Bkeeper%3Droot%3Bscratch%3D/run/node/scr/42%3Bidentity%3D$(identity_of "$3")%3Bstarts_inside%3D0%3Btemporary%3D%3Bcopied%3D1%0A" >"$V2_WORK/phase"
  printf '%-360s\n' "1;job=42;node=n1;owner=job;also=61001;also=61000;user=61001;group=61001;asked=1;scratch=/run/node/scr/42;inode=$(stat -c %i "$3");index=/run/stagehand/42.n1.da2ac89b4ce7b9e3/job;restarts=-1;created=$V2_STARTED;cluster=$SLURM_CONF;keep=604800;held_since=$2" >"$V2_RUN/record"
}

identity_of() { stat -c %i.%.9W "$1" | sed -E 's/\.0*([0-9]+)$/.\1/'; }

# shellcheck disable=SC2046 # a version is several parts
play_staging() {
  local -A sums=([theirs]=0xd71bddc43272003b [rows]=0xaca958ba12b492b5 [old]=0x5af8e809d7be1b93 [edited]=0xdd1d132beaf66c35
    [gone]=0x71de605f2fe69282 [same]=0x9d7558bb52a76031 [dir/a]=0x4ceceabab9622350)
  local name
  V2_STARTED=$(date +%s%N)
  install -d -m 711 "$V2_RUN" && install -d -m 700 -o alice -g alice /run/node/scr/42 "$V2_WORK"
  as_user mkdir -p "$V2_COPY/dir" && as_user mkdir -m 700 "$V2_COPY/big"
  as_user install -m 600 /dev/null "$V2_COPY/slurm-42.out"
  for name in "$V2_RUN"/{alive,promise} "$V2_WORK"/{baselines,canary,context,lock,manifest,phase,returned,shown,transfers}; do
    install -m 600 -o alice -g alice /dev/null "$name"
  done
  touch -m -d @1 "$V2_WORK/canary" && as_user ln -s yes "$V2_WORK/view"
  echo | tee "$V2_RUN/alive" "$V2_WORK/lock" >"$V2_WORK/returned"
  printf '%-84s\n' '1;bytes=0;used=0' >"$V2_RUN/promise" && chmod 644 "$V2_RUN/promise"
  echo "1;plan=1%3Bstage%3D%3Bstage-scratch%3D%3Bstage-exclude%3Dbig;job=42;node=n1;origin=/run/node/home/run;keeper=root;scratch=/run/node/scr/42;identity=$(identity_of /run/node/scr/42);starts_inside=0;temporary=;copied=1;started=$V2_STARTED;restarts=0;umask=18;asked=1;output=/run/node/home/run/slurm-42.out;slurm_file=/run/node/home/run/slurm-42.out;variable=HOME%3D$SANDBOX/home/alice;variable=SLURMD_NODENAME%3Dn1;variable=SLURM_JOB_ID%3D42;variable=SLURM_JOB_PARTITION%3Dmain;variable=SLURM_JOB_USER%3Dalice" >"$V2_WORK/context"
  echo "1;name=big;name=slurm-42.out;inode=$(stat -c %i "$V2_COPY/big");inode=$(stat -c %i "$V2_COPY/slurm-42.out")" >"$V2_WORK/shown"
  echo "1;direction=in;place=/run/node/home/run;ended=$V2_STARTED;files=7;bytes=39;failures=0;milliseconds=2;waited=0" >"$V2_WORK/transfers"
  echo 'stagehand-m   1' >"$V2_WORK/manifest"
  add_fact S n:big
  add_fact s n:slurm-42.out $(version_of "$V2_COPY/slurm-42.out" 1-4)
  for name in theirs rows old edited gone same dir/a; do
    cp -p "$V2_ORIGIN/$name" "$V2_COPY/$name"
    add_fact s "n:$name" $(version_of "$V2_COPY/$name" 1-4)
    add_fact r "n:$V2_ORIGIN/$name" $(version_of "$V2_ORIGIN/$name" 1-2)
    add_baseline "$name" $((${#name} + 1)) "${sums[$name]}" 0 1
    add_returned "$name" ';role=1'
  done
  echo '1;name=dir;role=1;mode=16877;end=1' >>"$V2_WORK/returned"
  for name in dir ''; do
    add_fact S "n:$name" && add_fact M "n:$name" -1 && add_fact M "n:$name" $((0755)) && add_fact M "n:$name" $((0755))
  done
  store_state running 0 /run/node/scr/42
}

# shellcheck disable=SC2046 # a version is several parts
play_put() {
  local -A sums=([brief]=0xdc20db7210fc0d44 [early]=0x6432516b9bafd95f)
  local name
  echo 1 >>"$V2_COPY/rows" && printf '%s\n' other 1 >>"$V2_ORIGIN/rows" && echo >>"$V2_WORK/returned"
  for name in brief early; do
    write_file "$V2_COPY/$name" <<<"$name" && cp -p "$V2_COPY/$name" "$V2_ORIGIN"
    add_fact w "n:$name" "n:$V2_ORIGIN/$name" $(version_of "$V2_ORIGIN/$name" 1-2)
    add_delivered "$name"
    add_baseline "$name" 6 "${sums[$name]}" 0 1
    add_returned "$name" ';role=1'
  done
  add_delivered rows
  add_baseline rows 5 0xaca958ba12b492b5 11 3
  add_baseline rows 7 0x98e9e022d2c3dc7e 0 2
  add_returned rows
}

# As it was when the script had run its last line, if everything on the node was then killed.
store_killed_copy() {
  install -d /run/node/scr/.stagehand && install -d -o alice -g alice /run/node/home "$V2_ORIGIN" &&
    (cd "$V2_ORIGIN" && make_files same gone edited old dir/a big/x rows theirs slurm-42.out) &&
    play_staging && play_put &&
    (cd "$V2_COPY" && rm brief gone theirs && mv old new && mv dir moved && echo changed >edited && echo 2 >>rows)
}

store_held_copy() {
  store_killed_copy || return
  echo '1;name=brief;name=dir;name=dir/a;name=gone;name=old;name=theirs' | write_file "$V2_WORK/missing"
  chmod 600 "$V2_WORK/missing"
  echo 2 >>"$V2_ORIGIN/rows"
  add_delivered rows
  add_baseline_numbers "$(key_of edited)" 0 0 0 0 0 0
  add_baseline rows 7 0x98e9e022d2c3dc7e 13 3
  add_baseline rows 9 0xbb69285afc716199 0 2
  printf '\n%s\n' "1;name=rows;inode=$(stat -c %i "$V2_COPY/rows");end=1" >>"$V2_WORK/returned"
  mv /run/node/scr/42 "$V2_RUN/held"
  store_state held "$(date +%s%N)" "$V2_RUN/held"
  write_file "$SANDBOX/home/alice/.stagehand/held/42.n1.5ef72ed3" \
    <<<"1;job=42;node=n1;origin=/run/node/home/run;path=$V2_COPY;account=;partition=main;expires=$(date -d +7days +%s%N)"
}
