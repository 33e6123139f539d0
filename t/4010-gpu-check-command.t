#!/bin/bash
test_description='stagehand gpu-check'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

gpu_check() { as_user stagehand gpu-check "$@"; }
in_one_line() { tr -d ' \n' <"$1" >"$1.line"; }

test_expect_success 'set up programs and environments for several GPUs' '
	gpu_binary sim --container sm_60,sm_70,compute_70 &&
	gpu_binary hopper --container sm_90a &&
	gpu_binary amd --container gfx90a &&
	torch_environment ampere sm_80 &&
	torch_environment cpu
'

test_expect_success 'gpu-check --json gives the verdict, the cubins and the PTX' '
	gpu_check --json --gpu sm_80 sim >out &&
	in_one_line out &&
	code="\"cubin\":\[\"sm_60\",\"sm_70\"\],\"ptx\":\[\"compute_70\"\]" &&
	has_line "^\{\"verdict\":\"jit\",$code" out.line
'

test_expect_success 'gpu-check exits 1 on a mismatch, and says why' '
	test_expect_code 1 gpu_check --gpu v100 ampere >out &&
	has_line "^V100 +sm_70 +mismatch" out &&
	has_line "too old to run software built for sm_80" out
'

test_expect_success 'a model given to --gpu stands for its architecture' '
	gpu_check --gpu a100 ampere >out &&
	has_line "^A100 +sm_80 +ok" out
'

test_expect_success 'code for an AMD GPU suits that GPU, and no NVIDIA one' '
	gpu_check --gpu gfx90a amd &&
	test_expect_code 1 gpu_check --gpu a100 amd
'

test_expect_success 'gpu-check lists the GPUs of the cluster, and fails only if none will do' '
	gpu_check ampere >out &&
	has_line "^V100 +sm_70 +mismatch +main$" out &&
	has_line "^A100 +sm_80 +ok +main$" out &&
	test_expect_code 1 gpu_check hopper
'

test_expect_success 'with no cluster, gpu-check lists common GPUs' '
	touch empty.conf &&
	SLURM_CONF=$PWD/empty.conf gpu_check hopper >out 2>err &&
	has_line "^H100 +sm_90 +ok$" out &&
	has_line "common GPUs" err
'

test_expect_success 'with no path, gpu-check reads the active environment' '
	VIRTUAL_ENV=$PWD/cpu test_expect_code 1 gpu_check >out &&
	has_line "CPU-only" out
'

test_expect_success 'a path given to gpu-check overrides the active environment' '
	VIRTUAL_ENV=$PWD/cpu gpu_check --gpu a100 /bin/sync >out &&
	has_line "^A100 +sm_80 +unknown" out
'

test_expect_success 'gpu-check reads a job script, even one with CRLF, and does not run it' '
	printf "\357\273\277#!/bin/bash\r\n" >job.sh &&
	printf "%s\r\n" "touch ran" "source ampere/bin/activate" "python x.py" >>job.sh &&
	same "$(gpu_check --archs job.sh)" sm_80 &&
	test_must_fail compgen -G "ran*"
'

test_expect_success 'gpu-check --archs prints the cubins, and leaves PTX out' '
	same "$(gpu_check --archs sim)" sm_60,sm_70
'

test_expect_success 'gpu-check --archs fails, and prints nothing, if it finds no GPU code' '
	test_expect_code 1 gpu_check --archs /bin/sync >out 2>err &&
	test_must_be_empty out &&
	has_line "no GPU code" err
'

test_expect_success 'gpu-check exits 2 on a missing path or an unknown GPU' '
	test_expect_code 2 gpu_check missing 2>err &&
	has_line missing err &&
	test_expect_code 2 gpu_check --gpu nonsense sim 2>err &&
	has_line nonsense err
'

test_expect_success 'gpu-check escapes the control characters in a file name' '
	name=$(printf "a\033b") &&
	cp sim "$name" &&
	gpu_check --gpu a100 "$name" >out &&
	has_line "a.x1bb" out &&
	has_no_line "$name" out
'

test_done
