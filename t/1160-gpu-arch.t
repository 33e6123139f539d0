#!/bin/bash
test_description='--gpu-arch warns when the GPU of the job cannot run it'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

test_expect_success 'sm_80 on a V100 draws a warning that names both, and the job runs' '
	run_job --gres=gpu:v100:1 --gpu-arch=sm_80 --wrap "echo ran" &&
	job_ended COMPLETED 0:0 &&
	has_line "^stagehand: warning: .*[Vv]100" "$OUT" &&
	has_line "^stagehand: warning: .*sm_80" "$OUT" &&
	has_line ^ran "$OUT"
'

test_expect_success 'sm_80 on an A100 draws no warning' '
	run_job --gres=gpu:a100:1 --gpu-arch=sm_80 --wrap true &&
	job_ended COMPLETED 0:0 &&
	has_no_line warning "$OUT"
'

test_expect_success 'a list of architectures draws no warning if one of them fits' '
	run_job --gres=gpu:v100:1 --gpu-arch=7.0,SM_80 --wrap true &&
	job_ended COMPLETED 0:0 &&
	has_no_line warning "$OUT"
'

test_expect_success 'the warning about a GPU comes once, not once a task' '
	srun -n4 -w n1 --gres=gpu:1 --gpu-arch=sm_80 true 2>err &&
	same "$(grep -c "^stagehand: warning: .*[Vv]100" err)" 1
'

test_expect_success 'the architecture can come from the environment, beside staging' '
	new_workdir &&
	STAGEHAND_GPU_ARCH=sm_80 run_job --gres=gpu:v100:1 --stage-chdir=yes --wrap "touch result" &&
	has_line "^stagehand: warning: .*[Vv]100" "$OUT" &&
	files_are . result
'

test_expect_success '--gpu-arch alone makes no scratch' '
	same "$(srun --gres=gpu:a100:1 --gpu-arch=sm_80 sh -c "echo \${STAGE_DIR-unset}")" unset
'

test_expect_success 'steps that follow each other share one warning about their GPU' '
	new_workdir &&
	salloc -w n1 --gres=gpu:1 --gpu-arch=sm_80 sh -c "srun true; srun true" 2>said &&
	same "$(grep -c "stagehand: warning" said)" 1
'

test_done
