#!/bin/bash
test_description='The GPU check judges what a job runs, however it was installed, and nothing else'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
	>"$CLUSTER/job_submit.lua"
cluster_start 'NodeName=n1 Gres=gpu:v100:2 Features=GPU_SKU:V100,GPU_MEM:32GB' \
	'NodeName=n2 Gres=gpu:a100:2'
: >"$CLUSTER/job_submit.lua" && stagehand policy install >/dev/null

PACKAGES=lib/python3.11/site-packages
torch_environment cpu
torch_environment old sm_70
torch_environment new sm_80
torch_environment both sm_70,sm_80
write_file train.py <<<'import torch'
write_file plot.py <<<'import matplotlib'
for program in uv pixi julia nvidia-smi apptainer; do
	write_script "bin/$program" <<<'echo ran'
done
PATH=$PWD/bin:$PATH

on_v100() { run_script --mem=1G --gres=gpu:v100:1 --gpu-check=fail "$@"; }
runs() { on_v100 <<<"$1" && job_ended COMPLETED 0:0; }
is_stopped() { on_v100 <<<"$1" && job_ended FAILED 69:0; }

# uv_project DIR: enters a new project, whose PyTorch is too new for a V100.
uv_project() {
	as_user mkdir "$1" && cd "$1" && torch_environment .venv sm_80 &&
		make_files pyproject.toml uv.lock
}

# An image whose Python has that PyTorch, as Apptainer and enroot lay it out.
image() {
	torch_environment "$1/opt/env" "$2" &&
		write_file "$1/.singularity.d/env/10-docker2singularity.sh" \
			<<<'export PATH="/venv/bin:/bin"' &&
		as_user ln -s /opt/env "$1/venv" &&
		as_user mksquashfs "$1" "$1.sqsh" -quiet -no-progress
}
image too-new sm_80
image suited sm_70

test_expect_success 'a PyTorch that is imported, and does not suit, stops the job' '
	is_stopped "source new/bin/activate; python train.py"
'

test_expect_success 'a PyTorch that is merely installed does not stop the job' '
	gpu_binary new/$PACKAGES/xgboost/lib/libxgboost.so --container sm_70,sm_80 &&
	write_file boost.py <<<"import xgboost" &&
	runs "source new/bin/activate; python boost.py"
'

test_expect_success 'an active environment that the command has no use for does not stop the job' '
	(
		. new/bin/activate &&
		runs "julia sim.jl" &&
		srun --mem=1G --gres=gpu:v100:1 --gpu-check=fail nvidia-smi
	)
'

test_expect_success 'a last step that plots on the CPU does not stop the job' '
	runs "srun both/bin/python train.py && srun cpu/bin/python plot.py"
'

test_expect_success 'a command from which the GPU is hidden does not stop the job' '
	runs "both/bin/python train.py; CUDA_VISIBLE_DEVICES= new/bin/python train.py"
'

test_expect_success 'an imported extension is judged, though PyTorch suits' '
	gpu_binary both/$PACKAGES/vllm/_C.abi3.so --container sm_80,sm_90 &&
	make_files both/$PACKAGES/vllm/__init__.py &&
	write_file serve.py <<<"import torch, vllm" &&
	is_stopped "source both/bin/activate; python serve.py" && has_line vllm "$OUT"
'

test_expect_success 'the environment of "uv run" is judged' '
	(uv_project by-uv && is_stopped "uv run --no-sync python ../train.py")
'

test_expect_success 'a mismatch only warns where uv may sync first' '
	(uv_project syncing && runs "uv run ../train.py" && has_line "warning: .*sm_80" "$OUT")
'

test_expect_success 'the environment of "pixi run" is judged' '
	(as_user mkdir by-pixi && cd by-pixi && torch_environment .pixi/envs/default sm_80 &&
		make_files pixi.toml pixi.lock .pixi/envs/default/conda-meta/history &&
		on_v100 <<<"pixi run python ../train.py" && has_line "^stagehand: .*sm_80" "$OUT")
'

test_expect_success '--gpu-arch=auto reads the command, not the environment that is active' '
	(. old/bin/activate &&
		srun --mem=1G --gres=gpu:1 --gpu-check=fail --gpu-arch=auto new/bin/python train.py &&
		run_job --mem=1G --gres=gpu:1 --gpu-arch=auto \
			--wrap ". new/bin/activate; python train.py" &&
		same "$(job_field NodeList)" n2)
'

test_expect_success 'a feature that gives the size of a GPU is believed' '
	sbatch --test-only --mem=1G --gres=gpu:v100:1 --gpu-mem=24G --wrap true
'

test_expect_success 'a size that lacks its unit is not taken for megabytes' '
	job_is_refused 24G --mem=1G --gres=gpu:1 --gpu-mem=24 --wrap true
'

test_expect_success 'the command in an image is judged, whether that is a directory or a file' '
	is_stopped "apptainer exec --nv too-new python train.py" &&
	is_stopped "apptainer exec --nv -B /tmp too-new.sqsh python train.py" &&
	has_line "too-new.sqsh:/opt/env/.*cu126" "$OUT"
'

test_expect_success 'the environment outside an image is not judged' '
	runs ". new/bin/activate; apptainer exec --nv suited.sqsh python train.py" &&
	file_is "$OUT" ran
'

test_expect_success 'a PyTorch in an image is not judged unless the command imports it' '
	runs "apptainer exec --nv too-new.sqsh python plot.py" &&
	file_is "$OUT" ran
'

test_expect_success 'a container that is not given the GPU draws a warning' '
	runs "apptainer exec too-new.sqsh python train.py" && has_line "warning: .*add --nv" "$OUT"
'

test_expect_success 'a job that did not ask for its GPU is not stopped' '
	run_script -w n1 --exclusive --mem=1G --gpu-check=fail <<<"new/bin/python train.py" &&
	job_ended COMPLETED 0:0
'

test_expect_success '--gpu-arch=auto reads a script on standard input' '
	submit_script --hold --mem=1G -G1 --gpu-arch=auto <<<"new/bin/python train.py" &&
	same "$(job_field ExcNodeList)" n1
'

test_expect_success '--gpu-arch=auto follows the arguments of a script' '
	write_script either <<<"\$1/bin/python train.py" &&
	submit --hold --mem=1G -G1 --gpu-arch=auto either old &&
	same "$(job_field ExcNodeList)" n2
'

test_expect_success 'an extension that was installed as an egg is judged before the job starts' '
	new_workdir && torch_environment env sm_70,sm_80 &&
	egg=scan-1.0-py3.11-linux-x86_64.egg &&
	write_file env/$PACKAGES/easy-install.pth <<<./$egg &&
	gpu_binary env/$PACKAGES/$egg/scan_cuda.cpython-311-x86_64-linux-gnu.so --container sm_70 &&
	write_file train.py <<<"import torch, scan_cuda" &&
	run_script -w n2 --gres=gpu:1 --gpu-check=fail <<<"source env/bin/activate; python train.py" &&
	job_ended FAILED 69:0
'

# Enters a new project whose train.py imports scan, of which src has a build too new for a V100.
new_scan_project() {
	new_workdir && torch_environment env sm_70 &&
		gpu_binary src/scan/_C.so --container sm_80 &&
		write_file src/scan/__init__.py <<<"from . import _C" &&
		write_file train.py <<<"import scan"
}

test_expect_success 'an extension in a source tree that is not installed is not judged' '
	new_scan_project &&
	runs "env/bin/python train.py"
'

test_expect_success 'an extension of an editable install is found by its path' '
	new_scan_project &&
	write_file env/$PACKAGES/__editable__.scan-1.pth <<<"$PWD/src" &&
	is_stopped "env/bin/python train.py"
'

test_expect_success 'an extension of an editable install is found by its finder' '
	new_scan_project &&
	write_file env/$PACKAGES/__editable__.scan-1.pth <<<"import __editable___scan_1_finder" &&
	write_file env/$PACKAGES/__editable___scan_1_finder.py \
		<<<"MAPPING: dict[str, str] = {\"scan\": \"$PWD/src/scan\"}" &&
	is_stopped "env/bin/python train.py"
'

test_expect_success 'a CUDA version is not taken for an architecture' '
	new_workdir && job_is_refused CUDA --gres=gpu:1 --gpu-arch=11.8 --wrap true
'

test_expect_success 'a tag such as cu118 is not taken for an architecture' '
	job_is_refused CUDA --gres=gpu:1 --gpu-arch=cu118 --wrap true
'

test_expect_success 'a CUDA version that is also an architecture is taken for the architecture' '
	sbatch --test-only --mem=1G --gres=gpu:1 --gpu-arch=8.0,12.1 --wrap true
'

test_done
