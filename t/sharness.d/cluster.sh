# shellcheck shell=bash
# The test file's own cluster, with stagehand installed in it. The sandbox ends it.

CLUSTER=$SANDBOX
export SLURM_CONF=$CLUSTER/slurm.conf

# For strace -E: under ./dev sanitize, a traced program cannot look for its leaks.
export NO_LEAK_CHECK=ASAN_OPTIONS=detect_leaks=0

bail_out() {
  echo "Bail out! $*"
  EXIT_OK=t
  exit 1
}

# Copies, because other users may not be able to read the checkout.
install_stagehand() {
  install -D "$STAGEHAND_BUILD/stagehand" "$CLUSTER/bin/stagehand" &&
    install -D "$STAGEHAND_BUILD/stagehand-root" "$CLUSTER/libexec/stagehand-root" &&
    install -D "${STAGEHAND_PLUGIN:-$STAGEHAND_BUILD/stagehand.so}" \
      "$CLUSTER/lib/slurm/stagehand.so"
}

# For a test of one that is installed elsewhere.
uninstall_stagehand() {
  rm "$CLUSTER"/{bin/stagehand,libexec/stagehand-root,lib/slurm/stagehand.so} && hash -r
}

default_config() {
  cat >"$CLUSTER/stagehand.yaml" <<YAML
scratch:
  roots: ["$CLUSTER/scr/%n"]
  state_dir: $CLUSTER/state-dir
YAML
}

# use_config <YAML: replaces stagehand.yaml until the current test ends.
use_config() {
  cat >"$CLUSTER/stagehand.yaml" && test_when_finished default_config
}

# add_config LINE: adds to stagehand.yaml until the current test ends.
add_config() { use_config <<<"$(cat "$CLUSTER/stagehand.yaml")"$'\n'"$1"; }

# cluster_start [SLURM_CONF_LINE...]: see t/tools/minicluster. Files already in $CLUSTER are kept.
cluster_start() {
  local node
  install_stagehand || bail_out "stagehand is not built in $STAGEHAND_BUILD"
  [[ -e $CLUSTER/stagehand.yaml ]] || default_config
  [[ -e $CLUSTER/plugstack.conf ]] ||
    echo "required $CLUSTER/lib/slurm/stagehand.so config=$CLUSTER/stagehand.yaml" \
      "run_dir=$CLUSTER/run/stagehand" >"$CLUSTER/plugstack.conf"
  if [[ -n ${STAGEHAND_GUEST-} ]]; then
    cgroup_v2_prepare
    set -- ProctrackType=proctrack/cgroup TaskPlugin=task/cgroup "$@"
  fi
  "$SOURCE_DIR/t/tools/minicluster" up "$CLUSTER" "$@" >&2 || bail_out "the cluster did not start"
  for node in "$CLUSTER"/spool/*; do
    [[ ! -d $node ]] || mkdir -p "$CLUSTER/scr/${node##*/}"
  done
}

# "stagehand run" keeps its records in /var/tmp, which is the sandbox's own from here on.
own_var_tmp() {
  mkdir -p "$SANDBOX/var-tmp/${SANDBOX##*/}" && chmod 1777 "$SANDBOX/var-tmp" &&
    mount --rbind "$SANDBOX" "$SANDBOX/var-tmp/${SANDBOX##*/}" &&
    mount --rbind "$SANDBOX/var-tmp" /var/tmp
}

cluster_stop() {
  "$SOURCE_DIR/t/tools/minicluster" down "$CLUSTER"
}

no_node_is_drained() {
  local drained
  drained=$(sinfo -ah -R) && [[ -z $drained ]] && return
  echo "drained: $drained" >&2
  return 1
}

# slurm_is_older_than RELEASE
slurm_is_older_than() { [[ $(slurmd -V | cut -d' ' -f2) < $1 ]]; }
