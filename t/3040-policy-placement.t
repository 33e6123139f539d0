#!/bin/bash
test_description='--gpu-arch and --gpu-mem send a job to GPUs that suit it'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
	>"$CLUSTER/job_submit.lua"
default_config
cat >>"$CLUSTER/stagehand.yaml" <<'YAML'
gpu: {types: {rtx6000: {arch: sm_75, memory: 24G}}}
policy: {memory: {action: off}}
YAML
cluster_start 'NodeName=v1 Gres=gpu:2 Features=TitanV,C6' \
	'NodeName=a1 Gres=gpu:a100:2 Features=C6' 'NodeName=a2 Gres=gpu:a100:2' \
	'NodeName=q1 Gres=gpu:rtx6000:1' 'NodeName=u1 Gres=gpu:1' \
	'NodeName=m1 Gres=gpu:v100:1,gpu:h100:1' 'PartitionName=main Nodes=ALL Default=YES' \
	'PartitionName=old Nodes=v1,q1' 'PartitionName=odd Nodes=v1,u1'

hold() { submit --hold --gres=gpu:1 --wrap true "$@" 2>said; }
excludes() { same "$(scontrol show hostnames "$(job_field ExcNodeList)" | sort | xargs)" "$*"; }
refused() { job_is_refused "$1" --gres=gpu:1 --wrap true "${@:2}"; }

test_expect_success 'until the policy is installed, --gpu-arch says that it only checks' '
	hold --gpu-arch=sm_80 &&
	has_line "stagehand: .*only check" said &&
	: >"$CLUSTER/job_submit.lua" &&
	stagehand policy install &&
	hold --gpu-arch=sm_80 &&
	has_no_line "only check" said
'

test_expect_success 'a job runs on a GPU that its software is built for' '
	same "$(srun -G1 --gpu-arch=sm_70 -x q1 printenv SLURMD_NODENAME)" v1 &&
	same "$(srun -G1 --gpu-arch=sm_70 -x v1 printenv SLURMD_NODENAME)" q1 &&
	same "$(srun -G1 --gpu-arch=A100 -C C6 printenv SLURMD_NODENAME)" a1
'

test_expect_success 'nodes with mixed or unknown GPUs are left out, and the user is told' '
	hold --gpu-arch=sm_70 -x a1 &&
	excludes a1 a2 m1 u1 &&
	has_line "kept off .*m1 are mixed.*u1 are unknown" said
'

test_expect_success 'PTX lets a job go to later GPUs' '
	hold --gpu-arch=7.5+PTX &&
	excludes m1 u1 v1
'

test_expect_success '--gpu-mem leaves out smaller GPUs' '
	hold --gpu-mem=24gb &&
	excludes m1 u1 v1 &&
	hold --gpu-mem=24G --gpu-arch=sm_75 &&
	excludes a1 a2 m1 u1 v1
'

test_expect_success "if only some of a node's GPUs suit a job, the job is given that type" '
	srun -G1 --gpu-arch=sm_90 \
		sh -c "echo \$SLURMD_NODENAME; squeue -h -j \$SLURM_JOB_ID -O tres-per-job:" >got 2>said &&
	has_line ^m1 got &&
	has_line gpu:h100:1 got &&
	has_line "given the GPU type h100" said &&
	has_no_line warning said
'

test_expect_success 'if only unknown GPUs are left, the job may use them, with a warning' '
	hold -p odd --gpu-arch=sm_80 &&
	excludes v1 &&
	has_line "warning: .*unknown, so --gpu-arch=sm_80 is only checked" said
'

test_expect_success 'a job that no GPU suits is refused, with what is there and where to go' '
	refused "no GPU here suits --gpu-arch=sm_80: .*sm_70.*--partition=main$" -p old \
		--gpu-arch=sm_80 &&
	has_line "sm_75, 24G" "$SANDBOX/refusal" &&
	refused "no partition has one" -p old --gpu-mem=1T
'

test_expect_success 'a job whose own GPU type or -w contradicts --gpu-arch is refused' '
	refused "no GPU of type a100" --gres=gpu:a100:1 --gpu-arch=sm_70 &&
	refused "[-]w names v1" -w v1 --gpu-arch=sm_80
'

test_expect_success 'a partition with no suitable GPU is dropped, and no update brings it back' '
	hold -p old,main --gpu-arch=sm_80 &&
	same "$(job_field Partition)" main &&
	test_must_fail update_job Partition=old
'

test_expect_success 'STAGEHAND_GPU_ARCH steers a job that passes no plugin, as from slurmrestd' '
	hold --export=ALL,STAGEHAND_GPU_ARCH=8.0 &&
	excludes m1 q1 u1 v1
'

test_expect_success 'a job with no GPU is told that --gpu-arch does nothing' '
	submit --hold --gpu-arch=sm_80 --wrap true 2>said &&
	has_line "asks for no GPU" said
'

test_expect_success '--gpu-arch=auto reads a named program, or the one that the script runs' '
	new_workdir &&
	"$STAGEHAND_BUILD/t/tools/make-gpu-binary" program --container sm_80,bytes=100000 &&
	chmod 755 program &&
	hold --gpu-arch=auto:program &&
	excludes m1 q1 u1 v1 &&
	write_script job.sh <<<./program &&
	submit --hold -G1 --gpu-arch=auto job.sh &&
	excludes m1 q1 u1 v1
'

test_expect_success '--gpu-arch=auto restricts nothing, and warns, if it finds no GPU code' '
	hold --gpu-arch=auto:/bin/true &&
	has_line "warning: --gpu-arch=auto restricts nothing" said &&
	same "$(job_field ExcNodeList)" "(null)"
'

test_expect_success 'no rule of the policy was skipped for an error on any of these jobs' '
	has_no_line "was skipped" "$CLUSTER/log/slurmctld.log"
'

test_done
