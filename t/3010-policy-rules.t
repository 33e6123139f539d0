#!/bin/bash
test_description='The array and memory rules, as a user meets them in a real slurmctld'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
	>"$CLUSTER/job_submit.lua"
cluster_start 'NodeName=n1 Gres=gpu:v100:2' 'NodeName=n2' 'NodeName=big RealMemory=1000000' \
	'PartitionName=shared Nodes=n2 Default=YES' 'PartitionName=gpu Nodes=n1' \
	'PartitionName=whole Nodes=n1 OverSubscribe=EXCLUSIVE' 'PartitionName=highmem Nodes=big' \
	'PartitionName=strict Nodes=n1'

cat >policy.yaml <<'YAML'
policy:
  exempt: {users: [root, bob], accounts: [staff]}
  partitions:
    shared: {memory: {max_per_node: 230G, overflow_partition: highmem}}
    highmem: {memory: {action: fix, default: 8G, max_per_node: 800G}, array: {max_running: 4}}
    gpu: {memory: {max_per_cpu: 50G, max_per_gpu: 60G}}
    strict: {memory: {action: reject, max_per_node: 10G}, array: {action: reject}}
YAML

# hold SBATCH_ARGUMENT...: submits a job that does not start, and keeps what was said in `said`.
hold() {
	submit --hold --wrap true "$@" 2>said
}

# throttled_to THROTTLE SBATCH_ARGUMENT...: an empty THROTTLE stands for none.
throttled_to() {
	hold --mem=1 --array=1-100 "${@:2}" && same "$(job_field ArrayTaskThrottle)" "$1"
}

test_expect_success 'a policy of array and memory rules installs without a warning' '
	: >"$CLUSTER/job_submit.lua" &&
	stagehand --config policy.yaml policy install 2>err &&
	test_must_be_empty err
'

test_expect_success 'a job within the rules runs, and nothing is said' '
	run_job --mem=10M --wrap true 2>said &&
	job_ended COMPLETED &&
	test_must_be_empty said
'

test_expect_success 'a GPU array is throttled, and sbatch --test-only says the same' '
	throttled_to 20 -p gpu --gres=gpu:1 &&
	has_line "stagehand: throttled to %20: array.max_running_gpu: .*use --array=1-100%20$" said &&
	sbatch --test-only -p gpu --gres=gpu:1 --mem=1 --array=1-100 --wrap true 2>trial &&
	same "$(grep -o "stagehand:.*" trial)" "$(grep -o "stagehand:.*" said)"
'

for way in --gres=gpu --gres=gpu:v100:1 --gpus=2 --gpus-per-node=1 '--gpus-per-task=1 -n1' \
	'--gpus-per-socket=1 --sockets-per-node=1' '--ntasks-per-gpu=1 -n2' --exclusive '-p whole'; do
	test_expect_success "$way counts as asking for a GPU" "
		throttled_to 20 -p gpu $way
	"
done

test_expect_success 'a throttle that is too high, or any spelling of none, is replaced' '
	for throttle in 0 -1 abc 4294967296 21; do
		throttled_to 20 -p gpu -G1 --array=1-100%$throttle || return 1
	done
'

test_expect_success 'a throttle below the limit is kept in silence' '
	throttled_to 5 -p gpu -G1 --array=1-100%5 &&
	test_must_be_empty said
'

test_expect_success 'an array without GPUs is throttled only where max_running is set' '
	throttled_to "" -p gpu &&
	throttled_to "" -p shared --exclusive &&
	throttled_to 4 -p highmem &&
	throttled_to 4 -p shared,highmem
'

test_expect_success 'an array that stages files is throttled' '
	throttled_to 20 --stage-out=result &&
	has_line array.max_running_staging said &&
	STAGEHAND_STAGE_OUT=result throttled_to 20
'

test_expect_success 'array.action: reject refuses an array that has no throttle' '
	job_is_refused "rejected in partition strict: array.max_running_gpu: .*--array=1-100%20" \
		-p strict -G1 --mem=1 --array=1-100 --wrap true &&
	has_line "Invalid job array specification" "$SANDBOX/refusal"
'

test_expect_success 'the arrays of exempt users and accounts are not throttled' '
	TEST_USER=bob throttled_to "" -p gpu -G1 &&
	throttled_to "" -p gpu -G1 --account=staff
'

test_expect_success 'a job without a memory request is warned by default' '
	hold &&
	has_line "stagehand: warning: memory: .*add --mem=SIZE" said
'

test_expect_success 'under memory.action: fix, a job without a memory request gets the default' '
	hold -p highmem &&
	has_line "stagehand: given 8G a CPU" said &&
	same "$(job_field MinMemoryCPU)" 8G
'

test_expect_success 'under memory.action: reject, a job without a memory request is refused' '
	job_is_refused "rejected in partition strict: memory: " -p strict --wrap true
'

test_expect_success 'the memory rules hold for srun and salloc' '
	srun true 2>said &&
	has_line "stagehand: warning: memory" said &&
	test_must_fail salloc -p strict --mem=11G true 2>said &&
	has_line "memory.max_per_node" said
'

test_expect_success 'the maximum for a node holds however memory is asked for' '
	for way in --mem=11G --mem=0 --mem-per-cpu=0 "--mem-per-cpu=3G -c4" "--mem-per-cpu=3G -n4" \
		"--mem-per-cpu=1G --exclusive" "--mem-per-gpu=6G -G2"; do
		job_is_refused "memory.max_per_node: the most for a node is 10G.*; use --mem" \
			-p strict $way --wrap true || return 1
	done &&
	hold -p strict --mem=10G &&
	hold -p strict --mem-per-cpu=2560M -c4
'

test_expect_success 'a job over memory.max_per_cpu is refused, with the most that it may ask' '
	job_is_refused "max_per_cpu: .*use --mem=100G or less" -p gpu -c2 --mem=101G --wrap true
'

test_expect_success 'memory.max_per_gpu holds for a job that asks by the CPU' '
	job_is_refused "max_per_gpu: .*use --mem-per-cpu=15G or less" \
		-p gpu -G1 -c4 --mem-per-cpu=16G --wrap true &&
	hold -p gpu -G1 -c4 --mem-per-cpu=15G
'

test_expect_success 'a job over the memory maximum goes to the overflow partition' '
	hold --mem=256gb &&
	same "$(job_field Partition) $(job_field MinMemoryNode)" "highmem 256G" &&
	has_line "sent to partition highmem, not shared: memory.max_per_node" said
'

test_expect_success 'a job over the maximum of the overflow partition too is refused' '
	job_is_refused "rejected in partition highmem: .* 800G" --mem=900G --wrap true
'

test_expect_success 'a partition that refuses the job is dropped from its list' '
	hold -p strict,shared,highmem --mem=20G &&
	same "$(job_field Partition | tr , "\n" | sort | xargs)" "highmem shared" &&
	has_line "not strict" said
'

test_expect_success 'the memory maximum holds for each component of a heterogeneous job' '
	job_is_refused "memory.max_per_node" --wrap true --mem=1G : -p strict --mem=11G
'

test_expect_success 'scontrol update cannot take a job over a maximum' '
	hold -p strict -c2 --mem-per-cpu=4G &&
	for change in MinMemoryNode=20000 MinMemoryNode=0 MinMemoryCPU=6000 NumCPUs=4 CPUsPerTask=3; do
		test_must_fail as_user scontrol update job=$JOB $change 2>err &&
		has_line "Memory required by task" err || return 1
	done &&
	same "$(job_field MinMemoryCPU)" 4G &&
	as_user scontrol update job=$JOB MinMemoryNode=9216 &&
	same "$(job_field MinMemoryNode)" 9G
'

test_expect_success 'only root can move a job to a partition whose memory maximum it exceeds' '
	hold -p highmem --mem=20G &&
	test_must_fail update_job Partition=strict &&
	same "$(job_field Partition)" highmem &&
	TEST_USER=root update_job Partition=strict &&
	as_user scontrol update job=$JOB JobName=renamed
'

test_expect_success 'a job that asked for memory by the GPU can still be updated' '
	hold -p gpu -G1 --mem-per-gpu=4G &&
	update_job Partition=strict
'

test_expect_success 'no rule of the policy was skipped for an error on any of these jobs' '
	has_no_line "was skipped|reached no final result|job_submit.lua" "$CLUSTER/log/slurmctld.log"
'

test_done
