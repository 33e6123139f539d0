#!/bin/bash
test_description='What root, a job'\''s user and other users can see of it, and ask of it'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

STORE=$CLUSTER/scr/n1/.stagehand
start() {
	new_workdir && make_files in && submit_script -w n1 "${@:2}" <<<"$1; echo ready; sleep 600" &&
		test_when_finished "scancel $JOB; wait_job $JOB" && wait_for_line ^ready
}
hold_results() {
	new_workdir && as_user mkdir run && run_script -w n1 -D run -o /dev/null --stage-chdir=yes <<<"echo precious >result; chmod 500 \$STAGE_ORIGIN" &&
		job_ended FAILED 74:0
}
as_bob() { TEST_USER=bob SLURMD_NODENAME=n1 as_user "$@"; }
snapshot() { find "$CLUSTER/scr" "$PWD" -type f -printf '%p %s %T@\n' | sort; }

test_expect_success "root sees any job's status and files, and another user neither" '
	start "echo 7 >log" --stage-in=in && stagehand status "$JOB" >said && has_line "^n1 +running" said &&
	same "$(stagehand tail "$JOB" log)" 7 && test_must_fail as_bob stagehand status "$JOB" &&
	test_must_fail as_bob stagehand save "$JOB" && stagehand status --all >said && has_line "^$JOB +alice" said
'

test_expect_success "for root, the programs that run as the job's user have no part of root's session" '
	start "echo 7 >log" --stage-in=in && { stagehand tail -f "$JOB" log >seen & } && follower=$! && wait_for_line 7 seen &&
	step=$(pgrep -ou alice -x srun) && test "$(ps -o sid= -p "$step")" != "$(ps -o sid= -p $$)" &&
	same "$(readlink "/proc/$step/fd/"{0,1} | cut -d: -f1 | xargs)" "/dev/null pipe" &&
	kill "$follower" && wait_until test ! -e "/proc/$step"
'

test_expect_success 'tail finds by its full path what the job wrote in scratch, in data, or in the real directory' '
	start "echo 7 >log; echo 8 >\$STAGE_ORIGIN/real" --stage-in=in &&
	same "$(as_user stagehand tail "$JOB" "$PWD/log") $(as_user stagehand tail "$JOB" "$PWD/real")" "7 8" &&
	make_files data/a && data=$PWD/data && start "echo 9 >$data/log" --stage --stage-data="$data" &&
	same "$(as_user stagehand tail "$JOB" "$data/log")" 9 && same "$(as_user stagehand tail -n1 "$JOB" "slurm-$JOB.out")" ready
'

test_expect_success 'save returns the checkpoint and the results so far, and the job goes on' '
	start "echo 1 >state; echo 2 >log" --stage-in=in --stage-checkpoint=state && test ! -e state &&
	as_user stagehand save "$JOB" >"$SANDBOX/said" && has_line "^Saved 2 .* from n1" "$SANDBOX/said" &&
	file_is state 1 && file_is log 2 && same "$(job_field JobState)" RUNNING
'

test_expect_success 'so it does for a job with no checkpoint, and fails if a result cannot arrive' '
	start "echo 2 >log" --stage-in=in && chmod 500 . && test_must_fail as_user stagehand save "$JOB" 2>"$SANDBOX/said" &&
	has_line "n1: .*Permission denied" "$SANDBOX/said" && chmod 700 . && as_user stagehand save "$JOB" && file_is log 2
'

test_expect_success 'save says that a plain job has no scratch' '
	start true && test_must_fail as_user stagehand save "$JOB" 2>said && has_line "has no scratch" said
'

test_expect_success "root lists every user's held results" '
	hold_results && first=$JOB && TEST_USER=bob hold_results && stagehand status --all >said &&
	has_line "^alice +$first +n1" said && has_line "^bob +$JOB +n1" said &&
	same "$(stagehand status --all --json | jq -r ".held[].user" | sort | xargs)" "alice bob"
'

test_expect_success 'another user cannot list the runs, or find them by usage or status' '
	test_must_fail as_bob ls "$STORE" && test_must_fail as_bob ls "$STORE/users/$(id -u alice)" &&
	as_bob stagehand usage >said && has_line ^bob said && has_no_line alice said &&
	as_bob stagehand status --all >said && has_no_line "^$first " said
'

test_expect_success 'gc --dry-run shows what would go, and changes nothing' '
	new_workdir && make_files data/a && run_script -w n1 -D / -o /dev/null --stage-in="$PWD/data::cache" <<<true &&
	use_config <<<"{scratch: {roots: [\"$CLUSTER/scr/%n\"], state_dir: $CLUSTER/state-dir, keep_held: 1s}, cache: {max_size: 0%}}" &&
	before=$(snapshot) && dry_run() { SLURMD_NODENAME=n1 stagehand gc --dry-run >"$SANDBOX/said"; } &&
	wait_until eval "dry_run && grep -q \"^job $first on n1: would be delivered, or else deleted\" $SANDBOX/said" &&
	has_line "^the cache entry $STORE/cache/.*would be removed" "$SANDBOX/said" && same "$(snapshot)" "$before"
'

test_expect_success 'a store that anyone could list is closed, and its user still recovers from it' '
	rm -r "$STORE"/{users,promises} ~alice/.stagehand/held && chmod 755 "$STORE" && new_workdir &&
	run_script -w n1 --stage-scratch <<<true && test_must_fail as_bob ls "$STORE" &&
	as_user stagehand recover "$first" --node n1 --to "$PWD" && file_is result precious
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
