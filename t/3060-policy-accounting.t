#!/bin/bash
test_description='The policy with slurmdbd: QOS, account trees, operators, and past jobs'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
	>"$CLUSTER/job_submit.lua"
cluster_start AccountingStorageType=accounting_storage/slurmdbd \
	AccountingStorageEnforce=associations,limits,qos AccountingStorageTRES=gres/gpu \
	GresTypes=gpu,disk 'NodeName=n1 Gres=gpu:v100:2,disk:100 Features=old' \
	'NodeName=n2 Gres=gpu:a100:2,disk:100 Features=new,stagehand' \
	'PartitionName=main Nodes=ALL Default=YES' 'PartitionName=brief Nodes=ALL MaxTime=10'

policy() {
	add_config "policy: $1" && stagehand policy install >&2 && test_when_finished 'scancel -u alice'
}
hold() { submit --hold --wrap true "$@" 2>said; }
is_running() { [[ $(squeue -h -j "$JOB" -o %T | sort -u) == RUNNING ]]; }
start() { submit --wrap 'sleep 600' "$@" 2>said && wait_until is_running; }
# add_scratch_setting "KEY: VALUE": stagehand.yaml must end with its scratch section.
add_scratch_setting() { add_config "  $1"; }

test_expect_success 'set up a tree of accounts, two more QOS, and an operator' '
	sacctmgr -i add qos short MaxWall=30 MaxTRES=mem=2G &&
	sacctmgr -i add qos long &&
	sacctmgr -i add account science &&
	sacctmgr -i add account physics parent=science &&
	sacctmgr -i add account art &&
	sacctmgr -i add user alice account=physics,art defaultaccount=physics qos=normal,short,long &&
	sacctmgr -i add user bob account=art qos=short adminlevel=operator &&
	wait_until sbatch --test-only --qos=long -A art --wrap true &&
	: >"$CLUSTER/job_submit.lua"
'

test_expect_success 'no fix is more than the QOS allows, so the job starts' '
	policy "{time: {max: 7d}, memory: {action: fix, default: 8G}}" &&
	start --qos=short &&
	same "$(job_field TimeLimit) $(job_field MinMemoryCPU)" "00:30:00 2G" &&
	hold &&
	same "$(job_field TimeLimit)" 7-00:00:00 &&
	(
		TEST_USER=bob &&
		new_workdir &&
		start &&
		same "$(job_field TimeLimit)" 00:30:00 &&
		scancel "$JOB"
	)
'

test_expect_success 'a job is not sent to a partition where it would never start' '
	policy "{partitions: {main: {memory: {max_per_node: 1G, overflow_partition: brief}}}}" &&
	hold --mem=2G -t 5 &&
	same "$(job_field Partition)" brief &&
	job_is_refused max_per_node --mem=2G -t 60 --wrap true
'

test_expect_success 'a QOS with PartitionTimeLimit does not get a job past time.max' '
	sacctmgr -i add qos free flags=PartitionTimeLimit &&
	sacctmgr -i modify user alice set qos+=free &&
	wait_until sbatch --test-only --qos=free --wrap true &&
	policy "{time: {max: 1h}}" &&
	start -p brief --qos=free &&
	same "$(job_field TimeLimit)" 01:00:00
'

test_expect_success 'the limits of an association for one partition hold there, and only there' '
	sacctmgr -i add account split &&
	sacctmgr -i add user alice account=split partition=main MaxWall=20 &&
	sacctmgr -i add user alice account=split partition=brief MaxWall=5 &&
	wait_until sbatch --test-only -A split -p brief --wrap true &&
	policy "{time: {default: 1h}}" &&
	start -A split &&
	same "$(job_field TimeLimit)" 00:20:00 &&
	start -A split -p brief &&
	same "$(job_field TimeLimit)" 00:05:00
'

test_expect_success 'a job is not sent to a partition where its user has no association' '
	sacctmgr -i add account narrow &&
	sacctmgr -i add user alice account=narrow partition=main &&
	wait_until sbatch --test-only -A narrow --wrap true &&
	policy "{gpu: {default_partition: brief}}" &&
	start -A narrow -G1 -t 5 &&
	same "$(job_field Partition)" main &&
	has_line "no association there" said
'

test_expect_success "a job is not sent to a partition whose QOS would keep it waiting" '
	sacctmgr -i add qos small MaxTRES=cpu=4,node=1,mem=8G MinTRES=cpu=2 &&
	wait_until scontrol update PartitionName=brief QOS=small &&
	test_when_finished "scontrol update PartitionName=brief QOS=" &&
	echo "rule(\"go\", function() return fix({ partition = \"brief\" }, \"go\") end)" >go.lua &&
	policy "{rules: [$PWD/go.lua]}" &&
	start -t 5 -c2 --mem=1G &&
	same "$(job_field Partition)" brief &&
	for way in "-c8 --mem=1G" "-N2 --mem=1G" "-c4 --mem-per-cpu=4G" --mem=1G; do
		start -t 5 $way &&
		same "$(job_field Partition)" main || return 1
	done
'

test_expect_success 'limits differ by account, with its children, and by QOS' '
	by_qos="by_qos: {long: {time: {max: 3h}}}" &&
	policy "{time: {max: 1h}, by_account: {Science: {time: {max: 2h}}}, $by_qos}" &&
	hold -t 120 &&
	job_is_refused "is 02:00:00" -t 121 --wrap true &&
	job_is_refused "is 01:00:00" -A art -t 61 --wrap true &&
	hold -A art --qos=long -t 180
'

test_expect_success 'an account that may use a partition, or is exempt, includes its children' '
	policy "{accounts: [science], array: {exempt: {accounts: [science]}}}" &&
	hold -G1 -a 1-100 &&
	test -z "$(job_field ArrayTaskThrottle)" &&
	job_is_refused accounts -A art --wrap true
'

test_expect_success 'an operator may extend a job, whose owner may then shorten it' '
	policy "{time: {max: 1h}}" &&
	start -t 60 &&
	TEST_USER=bob update_job TimeLimit=300 &&
	update_job TimeLimit=200 &&
	same "$(job_field TimeLimit)" 03:20:00
'

test_expect_success 'the timer brings in new accounts, but not a changed stagehand.yaml' '
	policy "{accounts: [science]}" &&
	sacctmgr -i add account optics parent=physics &&
	sacctmgr -i add user alice account=optics &&
	job_is_refused accounts -A optics --wrap true &&
	default_config &&
	echo "policy: {array: {max_running: 1}}" >>"$CLUSTER/stagehand.yaml" &&
	stagehand policy audit --fix &&
	wait_until hold -A optics -a 1-9 &&
	test -z "$(job_field ArrayTaskThrottle)" &&
	stagehand policy audit
'

test_expect_success 'a node that has been added is used at once, and known after the timer' '
	scontrol update PartitionName=brief Nodes=n1 &&
	policy {} &&
	job_is_refused "no GPU here suits" -p brief -G1 --gpu-arch=sm_80 --wrap true &&
	scontrol update PartitionName=brief Nodes=n1,n2 &&
	same "$(srun -p brief -G1 --gpu-arch=sm_80 printenv SLURMD_NODENAME 2>said)" n2 &&
	has_line unknown said &&
	stagehand policy audit --fix &&
	hold -p brief -G1 --gpu-arch=sm_80 &&
	has_no_line unknown said
'

test_expect_success 'policy report sums up the log by rule and user' '
	policy "{mode: warn, gpu: {max_per_job: 1}}" &&
	hold -G2 &&
	hold -G2 &&
	stagehand policy report --json >out &&
	jq ".rules[] | select(.rule == \"gpu.max_per_job\")" out >rule &&
	same "$(jq -c "[.action, .jobs, .users]" rule)" "[\"would-reject\",2,{\"alice\":2}]" &&
	stagehand policy report - <"$CLUSTER/log/slurmctld.log" >out &&
	has_line "^gpu.max_per_job +would-reject +2 +alice [(]2[)]" out
'

test_expect_success 'replay shows whose past jobs other settings would have refused or changed' '
	policy {} &&
	run_job --mem=77G --wrap true &&
	run_job -a 1-3 --mem=1G --wrap "sleep 2" &&
	echo "policy: {memory: {max_per_node: 70G}, array: {max_running: 2}}" >new.yaml &&
	wait_until eval "[[ \$(sacct -nX -j $JOB -s CD -S now-1hour -E now | wc -l) == 3 ]]" &&
	stagehand --config new.yaml policy replay --since 1h >out &&
	has_line "^memory.max_per_node +reject +1 +alice" out &&
	has_line "^array.max_running +fix +1 +alice" out
'

test_expect_success 'replay counts an array as staging only if it copies files' '
	policy {} &&
	TEST_USER=bob new_workdir &&
	test_when_finished new_workdir &&
	for option in --stage-chdir=yes "--stage-out NONE" --stage-scratch; do
		TEST_USER=bob run_job -a 1-2 --mem=1G $option --wrap "sleep 2" &&
		wait_until eval "[[ \$(sacct -nX -j $JOB -s CD -S now-1hour -E now | wc -l) == 2 ]]" &&
		echo "policy: {array: {max_running_staging: 1}}" >new.yaml &&
		stagehand --config new.yaml policy replay --since 1h >out &&
		has_line "^array.max_running_staging +fix +1 +bob" out || return 1
	done
'

test_expect_success 'with scratch.gres, Slurm does not promise a disk twice' '
	add_scratch_setting "gres: disk" &&
	policy {} &&
	submit --hold --stage-scratch=60G --gres=gpu:1 --wrap true &&
	has_line "gpu:1,.*disk:60" <(job_field TresPerNode) &&
	start -w n1 --gres=disk:99 &&
	submit -w n1 --stage-scratch=1500M --wrap true &&
	wait_until eval "[[ \$(job_field Reason) == Resources ]]"
'

test_expect_success 'with scratch.gres, a job that needs more than the largest disk is refused' '
	add_scratch_setting "gres: disk" &&
	policy {} &&
	job_is_refused "largest disk here has 100G" --stage-scratch=101G --wrap true
'

test_expect_success 'with scratch.feature, staged jobs keep to the nodes that have the plugin' '
	add_scratch_setting "feature: stagehand" &&
	policy {} &&
	for constraint in "" "--constraint=old|new" "--constraint=[old|new]" --prefer=old; do
		same "$(srun $constraint --stage-scratch printenv SLURMD_NODENAME)" n2 || return 1
	done
'

test_expect_success 'with scratch.feature, status --all lists only the pending jobs that stage' '
	add_scratch_setting "feature: stagehand" &&
	policy {} &&
	hold &&
	same "$(job_field Features)" "(null)" &&
	hold --stage-scratch &&
	stagehand status --all --json >out &&
	same "$(jq -r ".jobs[] | select(.state == \"PENDING\") | .job" out)" "$JOB"
'

test_expect_success 'under a default for memory, steps run side by side and child jobs work' '
	policy "{memory: {action: fix, default: 8G}}" &&
	new_workdir &&
	run_script -N1 -n2 -t 2 <<-\EOF &&
		for me in a b; do
			srun -n1 --exact sh -c "touch $me; until [ -e a -a -e b ]; do sleep 0.1; done" &
		done
		wait
		sbatch --wait -n2 --mem=1G --wrap "srun true" && sbatch --wait -n2 --wrap "srun true"
	EOF
	job_ended COMPLETED 0:0 &&
	files_are . a b
'

test_expect_success 'no rule of the policy was skipped for an error on any of these jobs' '
	has_no_line "was skipped|reached no final result" "$CLUSTER/log/slurmctld.log"
'

test_done
