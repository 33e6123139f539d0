#!/bin/bash
test_description='Every GPU job is checked against the software that it runs'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start 'NodeName=n1 Gres=gpu:v100:2' 'NodeName=n2 Gres=gpu:a100:2' \
  'NodeName=n3 Gres=gpu:a100:2'

warnings_in() { grep -c "^stagehand: warning:" "$1"; }

test_expect_success 'set up software for a V100 and for an A100' '
	torch_environment volta sm_60,sm_70 &&
	torch_environment ampere sm_80 &&
	torch_environment ptx sm_70,compute_70 &&
	torch_environment cpu &&
	gpu_binary lib/libkernels.so --container sm_70 &&
	gpu_binary sim --needed libkernels.so --runpath "\$ORIGIN/lib"
'

test_expect_success 'by default, a mismatch warns with the GPU, the file, its code and the fix' '
	run_job --gres=gpu:a100:1 --wrap ". volta/bin/activate; python train.py" &&
	job_ended COMPLETED 0:0 &&
	has_line "^stagehand: warning: .*A100.*too new.*sm_60, sm_70.*$PWD/volta/.*libtorch_cuda.so" \
		"$OUT" &&
	has_line "gpu-arch=sm_60,sm_70, or GRES type v100.*CUDA 11.0 or later" "$OUT" &&
	has_line ^ran "$OUT"
'

test_expect_success 'software that suits the GPU draws no message' '
	run_job --gres=gpu:v100:1 --wrap "volta/bin/python" &&
	file_is "$OUT" ran
'

test_expect_success 'a job with no GPU is not checked' '
	run_job -w n2 --wrap "volta/bin/python" &&
	file_is "$OUT" ran
'

test_expect_success '--gpu-check=off silences a mismatch' '
	run_job --gres=gpu:a100:1 --gpu-check=off --wrap "volta/bin/python" &&
	file_is "$OUT" ran
'

test_expect_success 'under --gpu-check=fail, a mismatch exits 69 before the command runs' '
	run_job --gres=gpu:v100:1 --gpu-check=fail --wrap "ampere/bin/python -c \"import torch\"" &&
	job_ended FAILED 69:0 &&
	has_line "^stagehand: error: .*V100.*too old" "$OUT" &&
	has_no_line ^ran "$OUT"
'

test_expect_success 'the check follows a program into its libraries' '
	test_expect_code 69 srun --gres=gpu:a100:1 --gpu-check=fail ./sim 2>err &&
	has_line "A100.*$PWD/lib/libkernels.so" err
'

test_expect_success 'software that needs JIT draws a warning, and runs under --gpu-check=fail' '
	run_job --gres=gpu:a100:1 --gpu-check=fail --wrap ptx/bin/python &&
	job_ended COMPLETED 0:0 &&
	has_line "^stagehand: warning: .*JIT" "$OUT"
'

test_expect_success 'software that cannot be told runs in silence under --gpu-check=fail' '
	run_job --gres=gpu:a100:1 --gpu-check=fail --wrap "\$(echo volta)/bin/python" &&
	file_is "$OUT" ran
'

test_expect_success 'the environment that is active at submission is checked' '
	VIRTUAL_ENV=$PWD/cpu run_job --gres=gpu:a100:1 --wrap true &&
	has_line "^stagehand: warning: .*CPU-only PyTorch" "$OUT"
'

test_expect_success 'an environment that the script activates replaces the one at submission' '
	VIRTUAL_ENV=$PWD/cpu run_script --gres=gpu:a100:1 <<-\EOF &&
	# source volta/bin/activate
	source ampere/bin/activate
	srun python train.py
	EOF
	file_is "$OUT" ran
'

test_expect_success 'a module that is too old for --gpu-arch draws a warning' '
	run_job --gres=gpu:a100:1 --gpu-arch=sm_80 --wrap "module load CUDA/10.2.89; true" &&
	has_line "^stagehand: warning: .*module CUDA/10.2.89.*sm_80.*CUDA 11.0 or later" "$OUT"
'

test_expect_success 'a batch job is warned once, whatever its steps, tasks and nodes' '
	run_script -N2 -n4 --gres=gpu:a100:1 <<-\EOF &&
	source volta/bin/activate
	srun python train.py
	srun python test.py
	EOF
	same "$(grep -c ^ran "$OUT")" 8 &&
	same "$(warnings_in "$OUT")" 1
'

test_expect_success 'an srun over nodes with like GPUs is warned once' '
	srun -N2 -n4 --gres=gpu:a100:1 volta/bin/python 2>err &&
	same "$(warnings_in err)" 1
'

test_expect_success 'in an srun over unlike GPUs, the node with the mismatch gives the warning' '
	srun -w n1,n2 --gres=gpu:1 volta/bin/python 2>err &&
	same "$(warnings_in err)" 1 &&
	has_line A100 err
'

test_expect_success 'a GPU with clearly less memory than --gpu-mem is a finding' '
	test_expect_code 69 srun --gres=gpu:v100:1 --gpu-mem=80G --gpu-check=fail true 2>err &&
	has_line "V100.*less memory" err &&
	srun --gres=gpu:a100:1 --gpu-mem=80G --gpu-check=fail true
'

test_done
