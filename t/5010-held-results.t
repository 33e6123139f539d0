#!/bin/bash
test_description='Results that cannot be delivered: rescue_dir, holding, recover and gc'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

# A job whose destination is closed to it.
run_blocked() {
	new_workdir && as_user mkdir -m 555 out &&
		run_job -w n1 --stage-chdir=yes "$@" --wrap "echo precious >out/result; echo fine >other" &&
		job_ended FAILED 74:0
}
gc() { SLURMD_NODENAME=n1 stagehand gc "$@"; }
nothing_is_stored() { [[ -z $(find "$CLUSTER/scr" "$CLUSTER/state-dir" -name record -o -name result 2>/dev/null) ]]; }
with_setting() { default_config && echo "  $1" >>"$CLUSTER/stagehand.yaml" && test_when_finished default_config; }

test_expect_success 'they go to rescue_dir, and then nothing is held' '
	with_setting "rescue_dir: $SANDBOX/home/%u/rescued/%j" &&
	run_blocked &&
	files_are "$SANDBOX/home/alice/rescued/$JOB" out/result &&
	file_is other fine &&
	has_line "they are in $SANDBOX/home/alice/rescued/$JOB" "$OUT" &&
	wait_until nothing_is_stored
'

test_expect_success 'otherwise they are held, and listed for their user alone' '
	with_setting "rescue_dir: /nonexistent/%j" &&
	run_blocked &&
	has_line "held on n1 .* stagehand recover $JOB" "$OUT" &&
	same "$(as_user stagehand recover --json | jq -r ".held[] | .job + .node")" "${JOB}n1" &&
	TEST_USER=bob as_user stagehand recover >listed &&
	has_no_line "$JOB " listed &&
	TEST_USER=bob test_expect_code 1 as_user stagehand recover "$JOB" --to "$SANDBOX/home/bob/stolen" 2>said &&
	has_line "holds no results of yours" said &&
	test ! -e "$SANDBOX/home/bob/stolen"
'

test_expect_success 'recover fails while the destination does, and then delivers' '
	test_expect_code 1 as_user stagehand recover "$JOB" 2>said && has_line "Permission denied" said &&
	chmod u+w out &&
	as_user stagehand recover "$JOB" &&
	file_is out/result precious &&
	same "$(as_user stagehand recover --json | jq ".held | length")" 0 &&
	gc && nothing_is_stored
'

test_expect_success 'gc reports a slip in the settings, and delivers all the same' '
	run_blocked && chmod u+w out && with_setting "keep_hold: 3d" &&
	test_expect_code 1 gc 2>said && has_line keep_hold said && file_is out/result precious
'

test_expect_success 'recover --to works with no note' '
	run_blocked &&
	rm -r "$SANDBOX/home/alice/.stagehand" &&
	as_user stagehand recover "$JOB" --to saved &&
	files_are saved out/result &&
	gc && nothing_is_stored
'

test_expect_success 'what no --stage-out matched is held, and recover brings it' '
	new_workdir &&
	run_job -w n1 --stage-chdir=yes --stage-out="*.typo" --wrap "echo precious >result" &&
	gc && test ! -e result &&
	as_user stagehand recover "$JOB" &&
	file_is result precious &&
	gc && nothing_is_stored
'

test_expect_success 'gc retries them, also under a TMPDIR root' '
	printf "scratch: {roots: [\$TMPDIR], state_dir: $CLUSTER/state-dir}\n" | use_config &&
	run_blocked --export=ALL,TMPDIR=/dev/shm &&
	test ! -e "/dev/shm/$JOB" &&
	same "$(gc --json | jq -r ".runs[].outcome")" held &&
	chmod u+w out &&
	same "$(gc --json | jq -r ".runs[].outcome")" delivered &&
	files_are . out/result other &&
	has_line "all results have now been delivered" "$OUT" &&
	nothing_is_stored
'

test_expect_success 'gc removes them after keep_held, and says so' '
	with_setting "keep_held: 1s" &&
	run_blocked &&
	wait_until eval "gc | grep -q expired" &&
	has_line "removed after scratch.keep_held" "$OUT" &&
	nothing_is_stored
'

test_expect_success 'gc leaves a running job alone, even one that the node has forgotten' '
	new_workdir &&
	submit -w n1 --stage-chdir=yes --wrap "trap \"\" TERM; pwd >result; echo ready; sleep infinity" &&
	wait_for_line ^ready &&
	rm -r "$CLUSTER/run/stagehand" &&
	same "$(gc --json | jq -r ".runs[].outcome")" running &&
	test -e "$CLUSTER/scr/n1/$JOB/result" &&
	test ! -e result
'

test_expect_success 'once that job is gone, as after a reboot, gc delivers and clears up' '
	scancel "$JOB" && wait_job &&
	test ! -e result &&
	gc &&
	came_from_scratch result &&
	nothing_is_stored &&
	no_node_is_drained
'

test_done
