#!/bin/bash
test_description='Results that cannot be delivered: rescue_dir, holding, recover and gc'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

# A job whose destination is closed to it.
run_blocked() {
	new_workdir && as_user mkdir -m 555 out &&
		run_job -w n1 --stage-chdir=yes "$@" \
			--wrap "echo precious >out/result; echo fine >other" &&
		job_ended FAILED 74:0
}
gc() { SLURMD_NODENAME=n1 stagehand gc "$@"; }
nothing_is_stored() {
	[[ -z $(find "$CLUSTER/scr" "$CLUSTER/state-dir" -name record -o -name result 2>/dev/null) ]]
}
with_setting() { default_config && add_config "  $1"; }

test_expect_success 'results that cannot be delivered go to rescue_dir, and are not held' '
	with_setting "rescue_dir: $SANDBOX/home/%u/rescued/%j" &&
	run_blocked &&
	files_are "$SANDBOX/home/alice/rescued/$JOB" out/result &&
	file_is other fine &&
	has_line "they are in $SANDBOX/home/alice/rescued/$JOB" "$OUT" &&
	wait_until nothing_is_stored
'

test_expect_success 'results that rescue_dir cannot take either are held on the node' '
	with_setting "rescue_dir: /nonexistent/%j" &&
	run_blocked &&
	has_line "held on n1 .* stagehand recover $JOB" "$OUT" &&
	same "$(as_user stagehand recover --json | jq -r ".held[] | .job + .node")" "${JOB}n1"
'

test_expect_success 'held results are listed for their owner alone' '
	as_user stagehand recover >listed &&
	has_line "^$JOB " listed &&
	TEST_USER=bob as_user stagehand recover >listed &&
	has_no_line "$JOB " listed
'

test_expect_success "a user cannot recover another's held results" '
	TEST_USER=bob test_expect_code 1 \
		as_user stagehand recover "$JOB" --to "$SANDBOX/home/bob/stolen" 2>said &&
	has_line "holds no results of yours" said &&
	test ! -e "$SANDBOX/home/bob/stolen"
'

test_expect_success 'recover fails while the destination does, and then delivers' '
	test_expect_code 1 as_user stagehand recover "$JOB" 2>said &&
	has_line "Permission denied" said &&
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

test_expect_success 'recover --to fetches held results of which the home has no note' '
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

# run_for_lab: holds a result whose destination only the group lab can write, once it is opened.
run_for_lab() {
	new_workdir && install -d -g lab -m 550 out &&
		run_job -w n1 --stage-chdir=yes --stage-out=result:out/ --wrap "echo precious >result" &&
		job_ended FAILED 74:0 && chmod g+w out
}
# edit_until_end FILE SED_SCRIPT: in place, since the sandbox has mounted the file.
edit_until_end() {
	cp "$1" "$SANDBOX/unedited" && test_when_finished "cat $SANDBOX/unedited >$1" &&
		sed "$2" "$SANDBOX/unedited" >"$1"
}

test_expect_success 'gc does not copy with a group that the user has lost since the job' '
	run_for_lab && edit_until_end /etc/group "/^lab:/s/alice,//" &&
	same "$(gc --json | jq -r ".runs[].outcome")" held && test ! -e out/result
'

test_expect_success 'gc copies nothing for an account that it cannot look up' '
	edit_until_end /etc/passwd /^alice:/d &&
	same "$(gc --json | jq -r ".runs[].outcome")" held && test ! -e out/result
'

test_expect_success 'gc deletes no results that it could not try for want of the account' '
	with_setting "keep_held: 1s" && edit_until_end /etc/passwd /^alice:/d &&
	wait_until eval "[[ -n \$(find $CLUSTER/scr -name record ! -newermt \"2 seconds ago\") ]]" &&
	same "$(gc --json | jq -r ".runs[].outcome")" held
'

test_expect_success 'gc copies with a group that the user still has' '
	gc && file_is out/result precious && nothing_is_stored
'

# run_untold: holds 2 MiB since 8 days ago, of which neither the output nor a note could tell.
run_untold() {
	new_workdir && as_user mkdir -p ~alice/.stagehand/held && chmod u-w ~alice/.stagehand/held &&
		run_job -w n1 -o /dev/null --stage-chdir=yes --stage-out=typo \
			--wrap "head -c 2M /dev/urandom >result" &&
		held=$JOB && held_days_ago 8
}
held_days_ago() {
	sed -i "s/held_since=[0-9]*/held_since=$(date -d "-$1 days" +%s%N)/" \
		"$CLUSTER/scr/n1/.stagehand/$held".*/record
}
needs_room() { run_job -w n1 --no-requeue --stage-scratch=3M --wrap true && job_ended "$1"; }
is_held() { test -s "$CLUSTER/scr/n1/.stagehand/$held".*/held/result; }

test_expect_success 'held results do not go for room while their owner cannot be told' '
	mount -t tmpfs -o size=4m,mode=755 tmpfs "$CLUSTER/scr/n1" &&
	run_untold && gc && needs_room FAILED && is_held
'

test_expect_success 'held results may go for room 7 days after gc could tell their owner' '
	chmod u+w ~alice/.stagehand/held && gc &&
	as_user stagehand recover >listed && has_line "^$held " listed &&
	needs_room FAILED && is_held &&
	held_days_ago 8 && needs_room COMPLETED && ! is_held &&
	umount -l "$CLUSTER/scr/n1"
'

test_expect_success 'gc retries held results, also under a $TMPDIR root' '
	use_config <<<"scratch: {roots: [\$TMPDIR], state_dir: $CLUSTER/state-dir}" &&
	run_blocked --export=ALL,TMPDIR=/dev/shm &&
	test ! -e "/dev/shm/$JOB" &&
	same "$(gc --json | jq -r ".runs[].outcome")" held &&
	chmod u+w out &&
	same "$(gc --json | jq -r ".runs[].outcome")" delivered &&
	files_are . out/result other &&
	has_line "all results have now been delivered" "$OUT" &&
	nothing_is_stored
'

test_expect_success 'gc removes held results after keep_held, and says so' '
	with_setting "keep_held: 1s" &&
	run_blocked &&
	wait_until eval "gc | grep -q expired" &&
	has_line "removed after scratch.keep_held" "$OUT" &&
	nothing_is_stored
'

test_expect_success 'gc leaves a running job alone, even one that the node has forgotten' '
	new_workdir &&
	submit -w n1 --stage-chdir=yes \
		--wrap "trap \"\" TERM; pwd >result; echo ready; sleep infinity" &&
	wait_for_line ^ready &&
	rm -r "$CLUSTER/run/stagehand" &&
	same "$(gc --json | jq -r ".runs[].outcome")" running &&
	test -e "$CLUSTER/scr/n1/$JOB/result" &&
	test ! -e result
'

test_expect_success 'gc delivers and clears up once a job that the node has forgotten is gone' '
	scancel "$JOB" && wait_job &&
	test ! -e result &&
	gc &&
	came_from_scratch result &&
	nothing_is_stored &&
	no_node_is_drained
'

test_done
