#!/bin/bash
test_description='The GPU check judges what a job runs, however it was installed, and nothing else'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' >"$CLUSTER/job_submit.lua"
cluster_start 'NodeName=n1 Gres=gpu:v100:2 Features=GPU_SKU:V100,GPU_MEM:32GB' 'NodeName=n2 Gres=gpu:a100:2'
: >"$CLUSTER/job_submit.lua" && sleep 1 && stagehand policy install >/dev/null

PACKAGES=lib/python3.11/site-packages
torch_environment cpu
torch_environment old sm_70
torch_environment new sm_80
torch_environment both sm_70,sm_80
write_file train.py <<<'import torch'
write_file plot.py <<<'import matplotlib'
for program in uv pixi julia nvidia-smi; do write_script "bin/$program" <<<'echo ran'; done
PATH=$PWD/bin:$PATH

on_v100() { run_script --mem=1G --gres=gpu:v100:1 --gpu-check=fail "$@"; }
runs() { on_v100 <<<"$1" && job_ended COMPLETED 0:0; }
is_stopped() { on_v100 <<<"$1" && job_ended FAILED 69:0; }

test_expect_success 'a PyTorch that is imported, and does not suit, stops the job' '
	is_stopped "source new/bin/activate; python train.py"
'

test_expect_success 'one that is merely installed does not' '
	gpu_binary new/$PACKAGES/xgboost/lib/libxgboost.so --container sm_70,sm_80 && write_file boost.py <<<"import xgboost" &&
	runs "source new/bin/activate; python boost.py"
'

test_expect_success 'nor does an active environment that the command has no use for' '
	(. new/bin/activate && runs "julia sim.jl" && srun --mem=1G --gres=gpu:v100:1 --gpu-check=fail nvidia-smi)
'

test_expect_success 'nor a last step that plots on the CPU' '
	runs "srun both/bin/python train.py && srun cpu/bin/python plot.py"
'

test_expect_success 'nor a command from which the GPU is hidden' '
	runs "both/bin/python train.py; CUDA_VISIBLE_DEVICES= new/bin/python train.py"
'

test_expect_success 'an imported extension is judged, though PyTorch suits' '
	gpu_binary both/$PACKAGES/vllm/_C.abi3.so --container sm_80,sm_90 && make_files both/$PACKAGES/vllm/__init__.py &&
	write_file serve.py <<<"import torch, vllm" &&
	is_stopped "source both/bin/activate; python serve.py" && has_line vllm "$OUT"
'

test_expect_success 'the environment of uv is found' '
	(as_user mkdir by-uv && cd by-uv && torch_environment .venv sm_80 && make_files pyproject.toml uv.lock &&
		is_stopped "uv run --no-sync python ../train.py")
'

test_expect_success 'and that of pixi' '
	(as_user mkdir by-pixi && cd by-pixi && torch_environment .pixi/envs/default sm_80 &&
		make_files pixi.toml pixi.lock .pixi/envs/default/conda-meta/history &&
		on_v100 <<<"pixi run python ../train.py" && has_line "^stagehand: .*sm_80" "$OUT")
'

test_expect_success 'auto reads the command, not the environment that happens to be active' '
	(. old/bin/activate &&
		srun --mem=1G --gres=gpu:1 --gpu-check=fail --gpu-arch=auto new/bin/python train.py &&
		run_job --mem=1G --gres=gpu:1 --gpu-arch=auto --wrap ". new/bin/activate; python train.py" &&
		same "$(job_field NodeList)" n2)
'

test_expect_success 'a feature that gives the size of a GPU is believed' '
	sbatch --test-only --mem=1G --gres=gpu:v100:1 --gpu-mem=24G --wrap true
'

test_expect_success 'a size that lacks its unit is not taken for megabytes' '
	job_is_refused 24G --mem=1G --gres=gpu:1 --gpu-mem=24 --wrap true
'

# An image whose Python has that PyTorch, as Apptainer and enroot lay it out.
image() {
	torch_environment "$1/opt/env" "$2" && write_file "$1/.singularity.d/env/10-docker2singularity.sh" <<<'export PATH="/venv/bin:/bin"' &&
		as_user ln -s /opt/env "$1/venv" && as_user mksquashfs "$1" "$1.sqsh" -quiet -no-progress &&
		write_script bin/apptainer <<<'echo ran'
}

test_expect_success 'the command in an image is judged, and the environment outside is not' '
	image too-new sm_80 && image suited sm_70 &&
	is_stopped "apptainer exec --nv too-new python train.py" &&
	is_stopped "apptainer exec --nv -B /tmp too-new.sqsh python train.py" && has_line "too-new.sqsh:/opt/env/.*cu126" "$OUT" &&
	runs ". new/bin/activate; apptainer exec --nv suited.sqsh python train.py" && file_is "$OUT" ran &&
	runs "apptainer exec --nv too-new.sqsh python plot.py" && file_is "$OUT" ran
'

test_expect_success 'a container that is not given the GPU draws a warning' '
	runs "apptainer exec too-new.sqsh python train.py" && has_line "warning: .*add --nv" "$OUT"
'

test_expect_success 'uv may sync first, so there a mismatch only warns' '
	(cd by-uv && runs "uv run ../train.py" && has_line "warning: .*sm_80" "$OUT")
'

test_expect_success 'a job that did not ask for its GPU is not stopped' '
	run_script -w n1 --exclusive --mem=1G --gpu-check=fail <<<"new/bin/python train.py" && job_ended COMPLETED 0:0
'

test_expect_success 'auto reads a script on standard input, and its arguments' '
	submit_script --hold --mem=1G -G1 --gpu-arch=auto <<<"new/bin/python train.py" && same "$(job_field ExcNodeList)" n1 &&
	write_script either <<<"\$1/bin/python train.py" &&
	submit --hold --mem=1G -G1 --gpu-arch=auto either old && same "$(job_field ExcNodeList)" n2
'

test_done
