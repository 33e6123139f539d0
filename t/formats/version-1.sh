# shellcheck shell=bash
# What a release with version 1 of the formats left on a node. NEVER CHANGE THIS FILE: every later
# release must open what it writes. A new version gets a new file.
#
# The job was alice's (uid 61001), from /run/node/home, with its root at /run/node/scr:
#   --stage-in=data::cache,input --stage-out=result:closed/,log --stage-checkpoint=state
# It delivered log and state, could not write in closed, and so is held. The text is as that release
# stored it. Manifests hash inodes and times, which no archive keeps, so they are worked out here.

# shellcheck disable=SC2034 # for the test
STORED_PLAN='1;stage-scratch=;stage-in=data::cache;stage-in=input;stage-out=result:closed/;stage-out=log;stage-checkpoint=state'

# fact KIND PART...: 128 bits of FNV-1a. A part is n:NAME, or a number.
fact() {
  local -a state=(0x8d 0xc5 0x95 0x62 0x75 0x21 0xb8 0x62 0x42 0x01 0xbb 0x07 0x2e 0x27 0x62 0x6c) bytes old
  local part byte i carry
  read -ra bytes < <(printf %s "$1" | od -An -tu1)
  for part in "${@:2}"; do
    if [[ $part == n:* ]]; then
      read -ra old <<<"$(printf %s "${part#n:}" | od -An -v -tu1 | xargs)"
      bytes+=("${old[@]}") part=${#old[@]}
    fi
    for ((i = 0; i < 64; i += 8)); do bytes+=($((part >> i & 255))); done
  done
  for byte in "${bytes[@]}"; do
    old=($((state[0] ^ byte)) "${state[@]:1}") carry=0
    for ((i = 0; i < 16; i++)); do
      carry=$((carry + old[i] * 0x13b + (i < 11 ? 0 : old[i - 11])))
      state[i]=$((carry & 255)) carry=$((carry >> 8))
    done
  done
  printf %b "$(printf '\\x%02x' "${state[@]}")"
}

# version_of FILE FIELDS: of its size, its two times and its inode.
version_of() { stat -c '%s %.9Y %.9Z %i' "$1" | tr -d . | cut -d' ' -f"$2"; }

# shellcheck disable=SC2046 # a version is several parts
store_cache_entry() {
  local entry=$1/cache/61001/93bff9e462ad029c name
  local version=$entry/v5f9546d0
  mkdir -p "$version/tree" && cp -a /run/node/home/data "$version/tree" && chmod -R a-w "$version/tree/data"
  ln -s v5f9546d0 "$entry/current"
  ln -s v5f9546d0 "$entry/pin.41.n1.6ab15c86@v5f9546d0"
  printf 18 >"$entry/size"
  echo '1;source=2.18.2;tree=2.18.3' >"$version/summary"
  touch "$version/manifest" && chown -hR alice: "$1/cache/61001" && chmod 711 "$1/cache"
  {
    echo 'stagehand-m   1'
    for name in '' data data/a data/sub data/sub/b; do fact s "n:$name" $(version_of "$version/tree/$name" 1-4); done
    for name in data data/sub; do fact S "n:$name"; done
    for name in data/a data/sub/b; do fact k "n:$name" $(version_of "/run/node/home/$name" 1-3); done
  } >"$version/manifest"
}

# shellcheck disable=SC2046 # a version is several parts
store_held_run() {
  local run=$1/41.n1.6ab15c86 home=/run/node/home name
  mkdir -p "$run"/{work,held/{.tmp,closed}} && chmod 711 "$run"
  cp -p $home/{input,log,state} "$run/held" && echo 42 >"$run/held/result"
  ln -s "$1/cache/61001/93bff9e462ad029c/v5f9546d0/tree/data" "$run/held/data"
  echo '1;job=41;node=n1;owner=job;asked=1;scratch=/run/node/scr/41;inode=19;index=/run/stagehand/41.n1.5dc53e1571606c7b/job;created=1798214150717985315;held_since=1798214150761566033;restarts=-1;also=61001;also=61000;user=61001;group=61001' >"$run/record"
  echo '1;plan=1%3Bstage-scratch%3D%3Bstage-in%3Ddata::cache%3Bstage-in%3Dinput%3Bstage-out%3Dresult:closed/%3Bstage-out%3Dlog%3Bstage-checkpoint%3Dstate;job=41;node=n1;origin=/run/node/home;scratch=/run/node/scr/41;started=1798214150717985315;umask=18;identity=19.1798214150.718124229;restarts=0;asked=1;output=/run/node/home/slurm-41.out;slurm_file=/run/node/home/slurm-41.out;variable=SLURMD_NODENAME%3Dn1;variable=SLURM_JOB_ID%3D41;variable=SLURM_JOB_NAME%3Dwrap;variable=SLURM_JOB_PARTITION%3Dmain;variable=SLURM_JOB_USER%3Dalice' >"$run/work/context"
  printf '%s\n' '1;name=state;path=/run/node/home/state' '1;name=log;path=/run/node/home/log' >"$run/work/returned"
  touch "$run"/work/{staged,concluded,undelivered,lock,manifest}
  chown -hR alice: "$run"/{work,held} && chmod 700 "$run"/{work,held}
  {
    echo 'stagehand-m   1'
    for name in input data; do fact s "n:$name" $(version_of "$run/held/$name" 1-4); done
    fact S n:closed
    for name in log state; do fact d "n:$name" $(version_of "$run/held/$name" 1-4) "n:$home/$name"; done
  } >"$run/work/manifest"
  write_file "$SANDBOX/home/alice/.stagehand/held/41.n1.6ab15c86" \
    <<<'1;job=41;node=n1;origin=/run/node/home;path=/run/node/scr/.stagehand/41.n1.6ab15c86/held;account=;partition=main;expires=1798818950740850435'
}

store_node() {
  install -d /run/node/scr/.stagehand && install -d -o alice -g alice /run/node/home{,/closed} &&
    (cd /run/node/home && make_files data/a data/sub/b input log state slurm-41.out) &&
    store_cache_entry /run/node/scr/.stagehand && store_held_run /run/node/scr/.stagehand
}

# store_resume_list JOB: as if its first run had delivered log.
store_resume_list() {
  printf '%s\n' '1;restarts=0' '1;name=log;path=/run/node/home/log' | write_file "/run/node/home/.stagehand-$1"
}
