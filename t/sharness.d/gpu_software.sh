# shellcheck shell=bash
# Software that looks as if it were built for a GPU. None of it can be run.

# gpu_binary PATH MAKE_GPU_BINARY_ARGUMENT...
gpu_binary() {
  as_user mkdir -p -- "$(dirname -- "$1")" &&
    "$STAGEHAND_BUILD/t/tools/make-gpu-binary" "$@" && chmod 755 -- "$1"
}

# torch_environment DIR [CONTAINER]: a venv, whose PyTorch is CPU-only if no container is given.
torch_environment() {
  local torch=$1/lib/python3.11/site-packages/torch
  make_files "$1/pyvenv.cfg" &&
    write_file "$1/bin/activate" <<<"export VIRTUAL_ENV=$PWD/$1 PATH=$PWD/$1/bin:\$PATH" &&
    write_script "$1/bin/python" <<<"echo ran" || return
  if (($# > 1)); then
    gpu_binary "$torch/lib/libtorch_cuda.so" --container "$2"
  else
    write_file "$torch/version.py" <<<"cuda = None"
  fi
}

# From now on, programs in the sandbox find t/tools/fake-nvml.c, whose figures are in $GPU_STATE.
use_fake_nvml() {
  GPU_STATE=$SANDBOX/nvml/state
  mkdir "$SANDBOX/nvml" && install -m 666 /dev/null "$GPU_STATE" &&
    gcc -shared -fPIC -DSTATE="\"$GPU_STATE\"" -Wl,-soname,libnvidia-ml.so.1 \
      -o "$SANDBOX/nvml/libnvidia-ml.so.1" "$SOURCE_DIR/t/tools/fake-nvml.c" &&
    mount -t tmpfs tmpfs /var/cache/ldconfig &&
    ldconfig -X -C "$SANDBOX/nvml/cache" "$SANDBOX/nvml" &&
    mount --bind "$SANDBOX/nvml/cache" /etc/ld.so.cache
}
