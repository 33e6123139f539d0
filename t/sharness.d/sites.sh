# shellcheck shell=bash
# Clusters that run a profile from etc/sites, and the scripts in etc/examples.

SITE_DISK=$SANDBOX/site # stands for / in a profile's paths, other than its scratch root

# site_start PROFILE [SLURM_CONF_LINE...]: only the profile's paths are changed.
site_start() {
  local dir
  sed -E "s|^( *roots: \[)/[^],]*|\1\"$CLUSTER/scr/%n\"|; s|^( *[a-z]+_dir: )/|\1$SITE_DISK/|" \
    "$SOURCE_DIR/etc/sites/$1.yaml" >"$CLUSTER/stagehand.yaml" || bail_out "no profile $1"
  while read -r dir; do
    install -d -m 1777 "$dir"
  done < <(sed -nE 's/^ *(slots|rescue)_dir: ([^%]*).*/\2/p' "$CLUSTER/stagehand.yaml")
  # The policy is made from a running cluster, and slurmctld does not start without a script.
  echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
    >"$CLUSTER/job_submit.lua"
  cluster_start "${@:2}"
}

site_policy_installs() {
  : >"$CLUSTER/job_submit.lua" &&
    stagehand policy install 2>"$SANDBOX/warnings" &&
    test_must_be_empty "$SANDBOX/warnings" &&
    stagehand doctor
}

site_is_healthy() {
  no_node_is_drained && scratch_is_removed && has_no_line "was skipped" "$CLUSTER/log/slurmctld.log"
}

# copy_example NAME: into the working directory, since users may not be able to read the checkout.
copy_example() {
  install -o "$TEST_USER" "$SOURCE_DIR/etc/examples/$1" .
}

# submit_held SBATCH_ARGUMENT...: a job that does not start. What sbatch said is in $SAID.
SAID=$SANDBOX/said
submit_held() {
  submit --hold "$@" 2>"$SAID"
}

# add_torch ENVIRONMENT [CONTAINER]: a stand-in for PyTorch, which is too large to install here. It
# has only what the GPU check reads, and is CPU-only if no container is given.
add_torch() {
  local packages
  packages=$(echo "$1"/lib/python3*/site-packages)
  if (($# > 1)); then
    gpu_binary "$packages/torch/lib/libtorch_cuda.so" --container "$2"
  else
    write_file "$packages/torch/version.py" <<<"cuda = None"
  fi
}

make_venv() {
  as_user python3 -m venv --without-pip "$1"
}

# conda_environment NAME CONTAINER: a stand-in for one, and for conda's own `activate`.
conda_environment() {
  local prefix=$SANDBOX/home/$TEST_USER/.conda/envs/$1
  echo 'export CONDA_PREFIX=~/.conda/envs/$1; PATH=$CONDA_PREFIX/bin:$PATH' \
    >"$CLUSTER/bin/activate" &&
    as_user mkdir -p "$prefix"/{bin,conda-meta,lib/python3.11/site-packages} &&
    write_script "$prefix/bin/python" \
      <<<"PYTHONPATH=$prefix/lib/python3.11/site-packages exec /usr/bin/python3 \"\$@\"" &&
    add_torch "$prefix" "$2"
}

# at_terminal COMMAND <TYPED_LINES
at_terminal() {
  as_user script --quiet --return --command "$1" /dev/null
}
