#!/bin/bash
test_description='What root, a job'\''s user and other users can see of it, and ask of it'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

STORE=$CLUSTER/scr/n1/.stagehand
start() {
	new_workdir && make_files in &&
		submit_script -w n1 "${@:2}" <<<"$1; echo ready; sleep 600" &&
		test_when_finished "scancel $JOB; wait_job $JOB" && wait_for_line ^ready
}
hold_results() {
	new_workdir && as_user mkdir run &&
		run_script -w n1 -D run -o /dev/null --stage-chdir=yes \
			<<<"echo precious >result; chmod 500 \$STAGE_ORIGIN" &&
		job_ended FAILED 74:0
}
as_bob() { TEST_USER=bob SLURMD_NODENAME=n1 as_user "$@"; }
# The trash of an earlier job may still be going.
snapshot() {
	find "$CLUSTER/scr" "$PWD" -name trash -prune -o -type f -printf '%p %s %T@\n' | sort
}

test_expect_success "root can look into a running job, and another user cannot" '
	start "echo 7 >log" --stage-in=in &&
	stagehand status "$JOB" >said &&
	has_line "^n1 +running" said &&
	same "$(stagehand tail "$JOB" log)" 7 &&
	test_must_fail as_bob stagehand status "$JOB" 2>said &&
	has_line "is not yours" said &&
	test_must_fail as_bob stagehand save "$JOB" 2>said &&
	has_line "is not yours" said &&
	stagehand status --all >said &&
	has_line "^$JOB +alice" said
'

test_expect_success "what root's tail runs as the job's user has no part of root's session" '
	start "echo 7 >log" --stage-in=in &&
	{ stagehand tail -f "$JOB" log >seen & } &&
	follower=$! &&
	wait_for_line 7 seen &&
	step=$(pgrep -ou alice -x srun) &&
	test "$(ps -o sid= -p "$step")" != "$(ps -o sid= -p $$)" &&
	same "$(readlink "/proc/$step/fd/"{0,1} | cut -d: -f1 | xargs)" "/dev/null pipe" &&
	kill "$follower" &&
	wait_until test ! -e "/proc/$step"
'

test_expect_success 'tail finds a file by its full path, in scratch or in the real directory' '
	start "echo 7 >log; echo 8 >\$STAGE_ORIGIN/real" --stage-in=in &&
	same "$(as_user stagehand tail "$JOB" "$PWD/log")" 7 &&
	same "$(as_user stagehand tail "$JOB" "$PWD/real")" 8
'

test_expect_success 'under --stage, tail finds a file in the data, and the output of the job' '
	new_workdir &&
	make_files data/a &&
	data=$PWD/data &&
	start "echo 9 >$data/log" --stage --stage-data="$data" &&
	same "$(as_user stagehand tail "$JOB" "$data/log")" 9 &&
	same "$(as_user stagehand tail -n1 "$JOB" "slurm-$JOB.out")" ready
'

test_expect_success 'save returns the checkpoint and the results so far, and the job goes on' '
	start "echo 1 >state; echo 2 >log" --stage-in=in --stage-checkpoint=state &&
	test ! -e state &&
	as_user stagehand save "$JOB" >"$SANDBOX/said" &&
	has_line "^Saved 2 .* from n1" "$SANDBOX/said" &&
	file_is state 1 &&
	file_is log 2 &&
	same "$(job_field JobState)" RUNNING
'

test_expect_success 'save fails while a result cannot arrive, and returns it once it can' '
	start "echo 2 >log" --stage-in=in &&
	chmod 500 . &&
	test_must_fail as_user stagehand save "$JOB" 2>"$SANDBOX/said" &&
	has_line "n1: .*Permission denied" "$SANDBOX/said" &&
	chmod 700 . &&
	as_user stagehand save "$JOB" &&
	file_is log 2
'

test_expect_success 'save says that a plain job has no scratch' '
	start true &&
	test_must_fail as_user stagehand save "$JOB" 2>said &&
	has_line "has no scratch" said
'

test_expect_success "root lists every user's held results" '
	hold_results &&
	first=$JOB &&
	TEST_USER=bob hold_results &&
	stagehand status --all >said &&
	has_line "^alice +$first +n1" said &&
	has_line "^bob +$JOB +n1" said &&
	same "$(stagehand status --all --json | jq -r ".held[].user" | sort | xargs)" "alice bob"
'

test_expect_success 'a user cannot list the runs in the store' '
	test -d "$STORE/users/$(id -u alice)" &&
	test_must_fail as_bob ls "$STORE" &&
	test_must_fail as_bob ls "$STORE/users/$(id -u alice)"
'

test_expect_success 'usage shows a user nothing of another user' '
	as_bob stagehand usage >said &&
	has_line ^bob said &&
	has_no_line alice said
'

test_expect_success 'status --all shows a user none of the held results of another user' '
	as_bob stagehand status --all >said &&
	has_line "^$JOB +n1" said &&
	has_no_line "^(alice +)?$first " said
'

test_expect_success 'gc --dry-run shows what would go, and changes nothing' '
	new_workdir &&
	make_files data/a &&
	run_script -w n1 -D / -o /dev/null --stage-in="$PWD/data::cache" <<<true &&
	use_config <<-EOF &&
		scratch: {roots: ["$CLUSTER/scr/%n"], state_dir: $CLUSTER/state-dir, keep_held: 1s}
		cache: {max_size: 0%}
	EOF
	before=$(snapshot) &&
	dry_run() { SLURMD_NODENAME=n1 stagehand gc --dry-run >"$SANDBOX/said"; } &&
	expired="^job $first on n1: would be delivered, or else deleted" &&
	wait_until eval "dry_run && grep -q \"$expired\" $SANDBOX/said" &&
	has_line "^the cache entry $STORE/cache/.*would be removed" "$SANDBOX/said" &&
	same "$(snapshot)" "$before"
'

test_expect_success \
	'a store that anyone could list is closed, and its user still recovers from it' '
	rm -r "$STORE"/{users,promises} ~alice/.stagehand/held &&
	chmod 755 "$STORE" &&
	new_workdir &&
	run_script -w n1 --stage-scratch <<<true &&
	test_must_fail as_bob ls "$STORE" &&
	as_user stagehand recover "$first" --node n1 --to "$PWD" &&
	file_is result precious
'

test_expect_success 'looking into jobs drains no node' 'no_node_is_drained'

test_done
