#!/bin/bash
test_description='The GPU, time, account, scratch and advice rules in a real slurmctld'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
	>"$CLUSTER/job_submit.lua"
cluster_start 'NodeName=n1 Gres=gpu:v100:4' 'NodeName=n2 Gres=gpu:v100:4' 'NodeName=c1 TmpDisk=0' \
	'PartitionName=cpu Nodes=c1 Default=YES' 'PartitionName=gpu Nodes=n1,n2' \
	'PartitionName=kind Nodes=n1,n2' 'PartitionName=loose Nodes=n1,n2' \
	'PartitionName=lab Nodes=n1,n2' 'PartitionName=brief Nodes=n1 MaxTime=30'

cat >policy.yaml <<'YAML'
policy:
  memory: {action: off}
  interactive: {max_time: 8h}
  gpu: {default_partition: gpu}
  partitions:
    cpu: {time: {default: 1h, max: 2h}}
    brief: {time: {default: 1h}}
    gpu: {gpu: {required: true, max_per_job: 4}, time: {max: 24h}, preemptible: true}
    kind: {gpu: {required: true, action: fix}, time: {max: 4:00:00, action: fix}}
    loose: {gpu: {required: true, action: warn}, time: {max: 1h, action: warn}}
    lab: {accounts: [eecs, Physics]}
YAML

hold() { submit --hold --wrap true "$@" 2>said; }
refused() { job_is_refused "$1" --hold --wrap true "${@:2}"; }

test_expect_success 'a policy of GPU, time and account rules installs without a warning' '
	: >"$CLUSTER/job_submit.lua" &&
	stagehand --config policy.yaml policy install 2>err &&
	test_must_be_empty err
'

test_expect_success 'gpu.required refuses a job with no GPU, and only such a job' '
	refused "gpu.required: .*at least 1 GPU.*--gres=gpu:1" -p gpu &&
	refused gpu.required -p gpu --gres=gpu:0 &&
	hold -p gpu -t 10 --gpus=2 &&
	test_must_be_empty said
'

test_expect_success 'under gpu.action: warn, a job with no GPU is warned' '
	hold -p loose -t 10 &&
	has_line "warning: gpu.required" said
'

test_expect_success 'under gpu.action: fix, a job with no GPU is given one' '
	srun -p kind -t 10 printenv SLURM_STEP_GPUS >gpus 2>said &&
	file_is gpus 0 &&
	has_line "given 1 GPU" said
'

for way in --gpus=5 '-N2 --gres=gpu:3' '-N1-2 --gpus-per-node=4' '-n5 --gpus-per-task=1' \
	'-n10 --ntasks-per-gpu=2' '-N2 --exclusive' '-w n1,n2 --gres=gpu:3' '-n64 --gres=gpu:4'; do
	test_expect_success "$way is refused where gpu.max_per_job is 4" "
		refused 'gpu.max_per_job: .* is 4, .*--gpus=4' -p gpu $way
	"
done

test_expect_success 'a GPU job that names no partition goes to the one for GPUs' '
	hold --gres=gpu:4 -t 5:00:00 &&
	same "$(job_field Partition) $(job_field TimeLimit)" "gpu 05:00:00" &&
	has_line "sent to partition gpu, not cpu: gpu.default_partition" said &&
	hold --gres=gpu:1 -p loose &&
	same "$(job_field Partition)" loose
'

test_expect_success 'a job with no time gets the default, within what Slurm allows' '
	hold &&
	same "$(job_field TimeLimit)" 01:00:00 &&
	has_line "given a time limit of 01:00:00: time.default" said &&
	hold -p brief &&
	same "$(job_field TimeLimit)" 00:30:00 &&
	hold -p gpu -G1 &&
	same "$(job_field TimeLimit)" 1-00:00:00
'

test_expect_success 'a job that asks for more than time.max is refused' '
	refused "time.max: .* is 02:00:00, .* asks for 03:00:00; use --time=02:00:00" -t 3:00:00 &&
	refused "asks for unlimited" -t 0
'

test_expect_success 'under time.action: fix, a time over time.max is cut, with --time-min' '
	hold -p kind -G1 -t 2-0 --time-min=1-0 &&
	same "$(job_field TimeLimit) $(job_field TimeMin)" "04:00:00 04:00:00"
'

test_expect_success 'under time.action: warn, a time over time.max is kept, with a warning' '
	hold -p loose -G1 -t 2:00:00 &&
	same "$(job_field TimeLimit)" 02:00:00 &&
	has_line "warning: time.max" said
'

test_expect_success 'srun and salloc are refused a time over interactive.max_time' '
	test_must_fail srun -p gpu -G1 -t 9:00:00 true 2>said &&
	has_line "interactive.max_time: .* is 08:00:00, .*sbatch" said &&
	test_must_fail salloc -p gpu -G1 -t 9:00:00 true 2>said &&
	has_line interactive.max_time said &&
	test_must_fail salloc -p cpu -t 10 : -p gpu -G1 -t 9:00:00 true 2>said &&
	has_line interactive.max_time said
'

test_expect_success 'an interactive job that names no time gets interactive.max_time' '
	salloc -p gpu -G1 sh -c "squeue -h -o %l -j \$SLURM_JOB_ID" >limit &&
	file_is limit 8:00:00
'

test_expect_success 'interactive.max_time does not hold for sbatch' '
	sbatch --test-only -p gpu -G1 -t 9:00:00 --wrap true
'

test_expect_success 'only the named accounts may use a partition' '
	refused "accounts: only eecs, Physics .* the account art; use --account=eecs" -p lab -A art &&
	refused "has no account" -p lab &&
	hold -p lab -A physics &&
	hold -p lab,cpu &&
	same "$(job_field Partition)" cpu
'

test_expect_success 'a long job that can be preempted is advised to save checkpoints' '
	hold -p gpu -G1 -t 20:00:00 &&
	has_line "warning: preemptible: .*--stage-checkpoint" said &&
	STAGEHAND_STAGE_CHECKPOINT=x hold -p gpu -G1 -t 20:00:00 &&
	has_no_line preemptible said
'

test_expect_success '-w with two nodes is questioned, unless the job can use both' '
	hold -p lab -A eecs -w n1,n2 &&
	has_line "warning: nodelist: -w .* takes all 2 nodes" said &&
	hold -p lab -A eecs -w n1,n2 -n8 &&
	test_must_be_empty said &&
	hold -p lab -A eecs -w n1,n2 --wrap "srun hostname" &&
	test_must_be_empty said &&
	hold -p lab -A eecs -w n1 &&
	test_must_be_empty said
'

test_expect_success '--stage-scratch=SIZE asks for that much disk, where nodes declare theirs' '
	hold -p brief --stage-scratch=10G &&
	same "$(job_field MinTmpDiskNode)" 10G &&
	has_line "scratch: this job needs 10G" said &&
	hold -p brief --stage-scratch=10G --tmp=20G &&
	same "$(job_field MinTmpDiskNode)" 20G &&
	hold -p cpu --stage-scratch=10G &&
	same "$(job_field MinTmpDiskNode)" 0 &&
	refused "largest disk here has 100000M" -p brief --stage-scratch=1T
'

test_expect_success 'each component of a heterogeneous job meets the rules of its partition' '
	job_is_refused gpu.required --hold -p cpu : -p gpu --wrap true &&
	submit --hold -p cpu -t 60 : -p gpu -G1 -t 9:00:00 --wrap true &&
	same "$(job_field TimeLimit | xargs)" "01:00:00 09:00:00"
'

test_expect_success 'scontrol update cannot get round the account, time and GPU rules' '
	hold -p lab -A eecs -t 2-0 &&
	test_must_fail update_job Account=art &&
	test_must_fail update_job Partition=cpu &&
	test_must_fail update_job Partition=gpu TimeLimit=10 &&
	update_job Partition=gpu TimeLimit=10:00:00 Gres=gpu:4 &&
	test_must_fail update_job NumNodes=2 &&
	test_must_fail update_job Gres=gpu:0 &&
	same "$(job_field Partition) $(job_field Account)" "gpu eecs"
'

test_expect_success 'no rule of the policy was skipped for an error on any of these jobs' '
	has_no_line "was skipped" "$CLUSTER/log/slurmctld.log"
'

test_done
