#!/bin/bash
test_description='What an admin or a user naturally types does what they meant, or is refused'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

doctor() { SLURMD_NODENAME=n1 stagehand doctor --skip=policy; }
undeliverable() {
	new_workdir && as_user mkdir -m 555 out &&
		run_script -w n1 --stage-chdir=yes --stage-out=result:out/ <<<'echo precious >result'
}

test_expect_success 'doctor finds nothing wrong with a sound cluster' 'doctor'

test_expect_success 'rescued results are private' '
	install -d -m 1777 "$SANDBOX/rescue" &&
	add_config "  rescue_dir: $SANDBOX/rescue/%u/rescued/%j" &&
	undeliverable &&
	rescued=$SANDBOX/rescue/alice/rescued/$JOB/result && file_is "$rescued" precious &&
	TEST_USER=bob test_must_fail as_user cat "$rescued" 2>said && has_line "Permission denied" said
'

test_expect_success '$USER in rescue_dir stands for the user' '
	install -d -m 1777 "$SANDBOX/rescue2" &&
	add_config "  rescue_dir: $SANDBOX/rescue2/\$USER/%j" && doctor &&
	undeliverable && file_is "$SANDBOX/rescue2/alice/$JOB/result" precious
'

for value in 30 6M 72:00; do
	test_expect_success "keep_held: $value is refused, not taken for minutes" '
		add_config "  keep_held: $value" &&
		test_must_fail doctor >said 2>&1 && has_line keep_held said
	'
done

for setting in '  rescue_dir: none' 'transfer: {bandwidth: '{off,500MB/s}'}'; do
	test_expect_success "the setting ${setting#  } is understood" 'add_config "$setting" && doctor'
done

test_expect_success 'a slip in one of several --stage-out patterns deletes nothing' '
	new_workdir &&
	run_script --stage-chdir=yes "--stage-out=*.log,*.nc;*.rst" \
		<<<"echo l >a.log; echo precious >a.nc" &&
	as_user stagehand recover "$JOB" &&
	file_is a.nc precious
'

test_expect_success 'plan refuses the scripts that sbatch refuses' '
	new_workdir && make_files a b &&
	write_script job <<<"#SBATCH --stage-in=a,b" &&
	sbatch --test-only job && as_user stagehand plan job &&
	for line in "--stage-in=a b" "--stage-scratch 200G"; do
		write_script job <<<"#SBATCH $line" && test_must_fail sbatch --test-only job &&
		test_must_fail as_user stagehand plan job || return 1
	done
'

test_expect_success 'a rescue_dir that others can enter gets a private directory' '
	install -d -m 1777 "$SANDBOX/open" && add_config "  rescue_dir: $SANDBOX/open" &&
	undeliverable &&
	file_is "$SANDBOX/open/stagehand-$JOB/result" precious &&
	same "$(stat -c %a "$SANDBOX/open/stagehand-$JOB")" 700
'

# install_policy YAML: writes policy.lua in a new directory.
install_policy() {
	new_workdir && add_config "policy: $1" &&
		stagehand --config "$CLUSTER/stagehand.yaml" policy install --output policy.lua
}

test_expect_success 'a time of INFINITE is understood, also through a merged map' '
	install_policy "{partitions: {a: &a {time: {max: INFINITE}}, b: {<<: *a, accounts: all}}}" &&
	same "$(grep -c "time.max\"] = false" policy.lua)" 2
'

test_expect_success 'names with commas between them are understood as a list' '
	install_policy "{exempt: {users: \"root, bob\"}}" &&
	has_line "\"root\", \"bob\"" policy.lua
'

for setting in 'gpu: {types: {x: {memory: 32}}}' 'transfer: {bandwidth: 1Gb/s}' \
	'transfer: {slots_dir: /shared/$USER}'; do
	test_expect_success "the setting $setting is refused, with its line" '
		add_config "$setting" &&
		test_must_fail doctor >said 2>&1 && has_line "stagehand.yaml:4: " said
	'
done

test_expect_success 'plan refuses a script with an option that sbatch does not know' '
	new_workdir && write_script job <<<"#SBATCH --memory=4G" &&
	test_must_fail as_user stagehand plan job >said 2>&1 && has_line "sbatch refuses" said
'

test_expect_success "doctor checks the plugin's line before it is live" '
	sed s,/lib/slurm/,/lib64/slurm/, "$CLUSTER/plugstack.conf" >trial.conf &&
	test_must_fail stagehand doctor --skip=policy --plugstack=trial.conf >said &&
	has_line "lib64.*missing" said
'

test_expect_success 'gc fails loudly if it cannot find its settings' '
	SLURM_CONF=$PWD/absent.conf SLURMD_NODENAME=n1 test_must_fail stagehand gc 2>said &&
	has_line SLURM_CONF said
'

test_expect_success 'where /tmp is in memory, the default scratch is on disk' '
	own_var_tmp && mount -t tmpfs tmpfs /tmp && test_when_finished "umount /tmp" && new_workdir &&
	use_config <<<"scratch: {state_dir: $CLUSTER/state-dir}" &&
	same "$(srun --stage-scratch sh -c "dirname \$STAGE_DIR")" /var/tmp
'

test_done
