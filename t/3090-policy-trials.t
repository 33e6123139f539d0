#!/bin/bash
test_description='A site can try each rule first, and hears what an install changes'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
	>"$CLUSTER/job_submit.lua"
cluster_start AccountingStorageType=accounting_storage/slurmdbd AccountingStorageTRES=gres/gpu \
	'NodeName=n1 Gres=gpu:v100:2 Features=Volta Weight=1' \
	'NodeName=n2 Gres=gpu:a100:2 Features=Ampere,ready Weight=5' \
	'PartitionName=main Nodes=ALL Default=YES' 'PartitionName=other Nodes=ALL'
: >"$CLUSTER/job_submit.lua"
stagehand policy install >/dev/null

refused() { job_is_refused "$1" --hold --wrap true "${@:2}"; }
# finds_no_refusal report|replay: leaves the answer in `found`.
finds_no_refusal() {
	stagehand policy "$1" --json >found &&
		same "$(jq -c '[.rules[] | select(.action | endswith("reject"))]' found)" "[]"
}

test_expect_success 'one new limit can be tried while the others are enforced' '
	try_policy "{time: {max: 1h}, gpu: {mode: warn, max_per_job: 1}}" &&
	accepted --gres=gpu:2 2>said &&
	has_line "warning: gpu.max_per_job: .*will be rejected" said &&
	refused time.max -t 600
'

test_expect_success 'in warn mode, a staged job still keeps to the nodes that have the plugin' '
	test_when_finished reset_policy &&
	add_config "  feature: ready" &&
	add_config "policy: {mode: warn}" &&
	stagehand policy install &&
	new_workdir &&
	run_script --stage-scratch <<<"echo \$SLURMD_NODENAME >where" &&
	file_is where n2
'

test_expect_success 'in warn mode, --gpu-arch still steers a job to GPUs that suit it' '
	try_policy "{mode: warn}" &&
	run_script --gres=gpu:1 --gpu-arch=sm_80 <<<"echo \$SLURMD_NODENAME >where" &&
	file_is where n2
'

test_expect_success 'warn mode predicts no refusal if another partition of the job takes it' '
	try_policy "{mode: warn, partitions: {other: {time: {max: 1h}}}}" &&
	: >"$CLUSTER/log/slurmctld.log" &&
	submit --hold -p main,other -t 120 --wrap true 2>said &&
	has_line "warning: time.max: .*will be sent to partition main" said &&
	finds_no_refusal report &&
	has_line time.max found
'

test_expect_success 'replay rejects no job that the same rules accept' '
	new_workdir &&
	run_job --exclusive --wrap true &&
	wait_until is_recorded &&
	try_policy "{time: {max: 7d}}" &&
	accepted --exclusive &&
	finds_no_refusal replay &&
	jq -e ".jobs > 0" found
'

test_expect_success 'install does not drop every rule because the settings file is gone' '
	try_policy "{time: {max: 1h}}" &&
	rm "$CLUSTER/stagehand.yaml" &&
	test_expect_code 1 stagehand policy install 2>said &&
	has_line "stagehand.yaml is missing" said &&
	refused time.max -t 600
'

test_expect_success 'policy install prints what changed since the last, or that nothing did' '
	try_policy "{time: {default: 1h, max: 2h}}" &&
	default_config &&
	add_config "policy: {time: {max: 3h}, gpu: {max_per_job: 2}}" &&
	stagehand policy install >said &&
	tail -n +2 said >changes &&
	file_is changes \
		"  added policy.gpu.max_per_job: 2" \
		"  changed policy.time.max: 3h, was 2h" \
		"  removed policy.time.default: 1h" &&
	stagehand policy install >said &&
	has_line "same as before" said
'

test_expect_success 'policy install warns of a user, group or account that does not exist' '
	test_when_finished reset_policy &&
	add_config "policy:" &&
	add_config "  exempt: {users: [alice, alise], groups: [lab, lob]}" &&
	add_config "  accounts: [root, fysics]" &&
	stagehand policy install 2>said &&
	same "$(grep -o "there is no .*" said | sort | xargs)" \
		"there is no account fysics there is no group lob there is no user alise"
'

test_expect_success 'policy install refuses max_per_node: 230, which would mean megabytes' '
	test_when_finished reset_policy &&
	add_config "policy: {memory: {max_per_node: 230}}" &&
	test_expect_code 1 stagehand policy install 2>said &&
	has_line "230. would mean megabytes; write 230G" said &&
	accepted --mem=4G
'

test_expect_success 'accounts: [ALL] lets every account in' '
	try_policy "{accounts: [ALL]}" &&
	accepted -A physics
'

test_done
