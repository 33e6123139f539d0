#!/bin/bash
test_description='stagehand policy install: what it writes, and what it leaves alone'
. "$(dirname "$0")/sharness.d/setup.bash"

SCRIPT=$CLUSTER/job_submit.lua
export STAGEHAND_CONFIG=$CLUSTER/stagehand.yaml

# The policy works without the plugin.
touch "$CLUSTER/plugstack.conf"
cluster_start 'NodeName=n1 Gres=gpu:v100:2 Features=Volta,M12' 'NodeName=d[1-1000]' \
	'PartitionName=main Nodes=n1 Default=YES' 'PartitionName=secret Nodes=n1,d[1-1000] Hidden=YES' \
	'PartitionName=empty'

throttle_of_gpu_array() {
	submit --hold --mem=1 --gres=gpu:1 --array=1-100 --wrap true && job_field ArrayTaskThrottle
}

test_expect_success 'policy install writes a script that all can read beside slurm.conf' '
	(umask 077 && SINFO_PARTITION=main stagehand policy install >out 2>err) &&
	file_is out "Wrote $SCRIPT, for 1001 nodes in 3 partitions." &&
	same "$(stat -c %a "$SCRIPT")" 644
'

test_expect_success 'policy install says if slurmctld is not set to run the script' '
	stagehand policy install 2>err &&
	has_line "add JobSubmitPlugins=lua to slurm.conf" err
'

test_expect_success 'policy install --json gives the path, the counts, and if the script runs' '
	stagehand policy install --json >out &&
	same "$(jq -c "[.output, .nodes, .partitions, .enabled]" out)" "[\"$SCRIPT\",1001,3,false]"
'

test_expect_success 'the GPUs of nodes are baked in, once for nodes that are alike' '
	has_line "name = \"gpu\", type = \"v100\", count = 2.*\"V100\".*names = \{\"n1\"\}" "$SCRIPT" &&
	has_line "names = \{\"d1\",.*\"d999\"\}" "$SCRIPT"
'

test_expect_success 'without a controller, policy install says what it could not bake in' '
	cluster_stop &&
	sed s/^MessageTimeout=.*/MessageTimeout=1/ "$SLURM_CONF" >impatient.conf &&
	SLURM_CONF=$PWD/impatient.conf stagehand policy install --output "$SCRIPT" 2>err &&
	has_line "does not list the nodes and partitions \(sinfo failed" err
'

test_expect_success 'slurmctld runs a script that was written without a controller' '
	rm "$CLUSTER/gres.conf" &&
	cluster_start &&
	same "$(throttle_of_gpu_array)" 20
'

test_expect_success 'each install takes effect at once, however soon after the last' '
	for limit in 3 4 5; do
		echo "policy: {array: {max_running_gpu: $limit}}" >limit.yaml &&
		stagehand --config limit.yaml policy install 2>err &&
		test_must_be_empty err &&
		same "$(throttle_of_gpu_array)" $limit || return 1
	done
'

test_expect_success 'policy install --output writes elsewhere, also through a link' '
	cp "$SCRIPT" before &&
	touch target.lua &&
	ln -s target.lua link.lua &&
	stagehand policy install --output link.lua &&
	test -L link.lua &&
	has_line "^-- Written by" target.lua &&
	test_cmp before "$SCRIPT"
'

test_expect_success 'a bad setting is refused with its line, and the old script stays' '
	cp "$SCRIPT" before &&
	printf "policy:\n  memory:\n    max_per_nod: 4G\n" >bad.yaml &&
	test_expect_code 1 stagehand --config bad.yaml policy install 2>err &&
	has_line "bad.yaml:3: .*did you mean .max_per_node." err &&
	echo "policy: {array: {max_running: 0}}" >bad.yaml &&
	test_expect_code 1 stagehand --config bad.yaml policy install 2>err &&
	has_line "bad.yaml:1: policy.array.max_running: .*write .off." err &&
	test_cmp before "$SCRIPT"
'

test_expect_success 'settings that will have no effect only warn, each with its line' '
	use_config <<-EOF &&
	policy:
	  memory: {action: fix}
	  interactive: {max_time: 8h}
	  partitions:
	    any_gpu: {preemptible: true, time: {max: 24h}, gpu: {required: true}}
	    dgx2: {accounts: [eecs], gpu: {max_per_job: 4}}
	    main: {memory: {max_per_node: 230G, overflow_partition: highmem}}
	EOF
	stagehand policy install 2>err &&
	has_line "yaml:2: policy.memory.action: .*only warns" err &&
	has_line "yaml:6: policy.partitions.dgx2: the cluster has no such partition" err &&
	has_line "yaml:7: .*overflow_partition: the cluster has no partition .highmem." err &&
	has_no_line max_per_node err
'

cat >odd.yaml <<'YAML'
policy:
  array: {max_running_gpu: 6}
  exempt: {users: ['"}, error("ran"), {"', "]]\n\\", "\u00e9\e[2J"]}
  partitions: {'"]=error("ran")--': {array: {action: off}}}
YAML

test_expect_success 'a name in the YAML that looks like Lua stays text in the script' '
	stagehand --config odd.yaml policy install &&
	same "$(throttle_of_gpu_array)" 6
'

cat >own.lua <<'LUA'
local DENIED = slurm.ESLURM_ACCESS_DENIED
slurm.log_info("site rules, version %d", 1)
function slurm_job_submit(job_desc)
  job_desc.comment = "from-the-site"
  return job_desc.name == "forbidden" and DENIED or slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
LUA

test_expect_success 'policy install does not overwrite a script that it did not write' '
	cp own.lua "$CLUSTER" &&
	cp -p "$SCRIPT" ours.lua &&
	cp own.lua "$SCRIPT" &&
	test_expect_code 1 stagehand policy install 2>err &&
	has_line "was not written by stagehand.*policy.site_script" err &&
	echo "policy: {site_script: $SCRIPT}" >self.yaml &&
	test_expect_code 1 stagehand --config self.yaml policy install &&
	test_cmp own.lua "$SCRIPT"
'

test_expect_success 'the rules of a site_script run beside the policy' '
	touch -r ours.lua "$SCRIPT" &&
	use_config <<<"policy: {site_script: $CLUSTER/own.lua}" &&
	stagehand policy install &&
	same "$(throttle_of_gpu_array)" 20 &&
	same "$(scontrol -o show job | tail -n 1 | grep -o "Comment=[^ ]*")" Comment=from-the-site &&
	job_is_refused "Access/permission denied" --job-name=forbidden --wrap true
'

test_expect_success 'a site_script that is missing or does not load changes nothing' '
	cp "$SCRIPT" before &&
	use_config <<<"policy: {site_script: $PWD/broken.lua}" &&
	test_expect_code 1 stagehand policy install 2>err &&
	has_line "policy.site_script: .*broken.lua: No such file" err &&
	printf "\nfunction (\n" >broken.lua &&
	test_expect_code 1 stagehand policy install 2>err &&
	has_line "nothing was written.*broken.lua:2:" err &&
	test_cmp before "$SCRIPT"
'

test_expect_success 'a site_script that fails on a job is logged, and the policy still holds' '
	echo "function slurm_job_submit(job) return job.no_such_field.x end" >broken.lua &&
	use_config <<<"policy: {site_script: $PWD/broken.lua}" &&
	stagehand policy install &&
	same "$(throttle_of_gpu_array)" 20 &&
	has_line "stagehand: site_script was skipped: .*broken.lua:1:" "$CLUSTER/log/slurmctld.log"
'

test_done
