#!/bin/bash
test_description='Transfer slots and the bandwidth limit'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
cluster_start
"$SOURCE_DIR/t/tools/listen-to-syslog" "$SANDBOX/syslog" || bail_out "no syslog"

SLOTS=$SANDBOX/slots
mkdir -m 1777 "$SLOTS"
limits() { default_config && echo "transfer: {large: 1M, $1}" >>"$CLUSTER/stagehand.yaml"; }
with_input() { new_workdir && head -c 1M /dev/urandom | write_file input; }
occupy() { exec 8>"$SLOTS/slot.0" && chmod 666 "$SLOTS/slot.0" && flock 8; }
vacate() { flock -u 8; }

# From each transfer's own syslog line: the most that were under way at one time.
most_at_once() {
	sed -n 's/^\([0-9.]*\) .*direction=in .*seconds=\([0-9.]*\).*/\1 \2/p' "$SANDBOX/syslog" |
		awk '{ printf "%.3f 1\n%.3f -1\n", $1 - $2 * 0.6, $1 - $2 * 0.4 }' | sort -n |
		awk '{ now += $2; if (now > most) most = now } END { print most }'
}

test_expect_success 'of 60 jobs, no more than the slots transfer at once' '
	limits "slots: 4, slots_dir: $SLOTS, bandwidth: 1M" && with_input &&
	PATIENCE=300 run_job --array=1-60 --stage-in=input --wrap "cmp input \$STAGE_ORIGIN/input" &&
	job_ended COMPLETED 0:0 &&
	same "$(grep -c "direction=in files=1 bytes=1048576" "$SANDBOX/syslog")" 60 &&
	test "$(most_at_once)" -le 4 && test "$(most_at_once)" -ge 2 &&
	grep -q "waiting for a transfer slot" slurm-*.out
'

test_expect_success 'a small transfer needs no slot' '
	limits "slots: 1, slots_dir: $SLOTS" && occupy && test_when_finished vacate &&
	new_workdir && make_files small &&
	run_job --stage-in=small --wrap true &&
	job_ended COMPLETED && has_no_line "transfer slot" "$OUT"
'

test_expect_success 'a transfer of many small files waits for a slot' '
	limits "slots: 1, slots_dir: $SLOTS" && occupy &&
	new_workdir && make_files many/{1..9} &&
	submit --stage-in=many --wrap true && wait_for_line "waiting for a transfer slot" &&
	vacate && wait_job && job_ended COMPLETED
'

test_expect_success "one user's array does not starve another user" '
	limits "slots: 1, slots_dir: $SLOTS, bandwidth: 2M" && occupy && with_input &&
	submit --array=1-8 --stage-in=input --wrap true && array=$JOB &&
	wait_until eval "[[ \$(grep -l waiting slurm-*.out | wc -l) == 8 ]]" &&
	TEST_USER=bob with_input && TEST_USER=bob submit --stage-in=input --wrap true &&
	wait_for_line waiting &&
	: >"$SANDBOX/syslog" && vacate && wait_job && wait_job "$array" &&
	grep "transfer job=" "$SANDBOX/syslog" | head -n 3 | grep user=bob
'

test_expect_success 'a dead job frees its slot' '
	limits "slots: 1, slots_dir: $SLOTS, bandwidth: 1K" && with_input &&
	submit --stage-in=input --wrap true &&
	wait_until eval "! flock -n $SLOTS/slot.0 true" &&
	scancel --signal=KILL --full "$JOB" &&
	wait_until flock -n "$SLOTS/slot.0" true
'

test_expect_success 'without slots_dir, slots count for each node' '
	limits "slots: 1, bandwidth: 1K" && with_input &&
	submit -w n1 --stage-in=input --wrap true && slow=$JOB &&
	wait_until test -e "$CLUSTER/scr/n1/$JOB/input" &&
	limits "slots: 1" &&
	run_job -w n2 --stage-in=input --wrap true &&
	job_ended COMPLETED && has_no_line waiting "$OUT" &&
	submit -w n1 --stage-in=input --wrap true && wait_for_line waiting &&
	scancel "$slow" && wait_job && job_ended COMPLETED
'

results_arrive_despite() {
	new_workdir && run_job --stage-chdir=yes --wrap "head -c 2M /dev/zero >result" &&
		job_ended COMPLETED 0:0 && files_are . result &&
		has_line "without a transfer slot: $1" "$OUT"
}

test_expect_success 'a missing slots directory costs no result' '
	limits "slots_dir: /nonexistent" && results_arrive_despite "cannot open /nonexistent"
'

test_expect_success 'a slot that never becomes free costs no result' '
	limits "slots: 1, slots_dir: $SLOTS, slot_wait: 1s" && occupy && test_when_finished vacate &&
	results_arrive_despite "no slot became free"
'

test_expect_success 'a slots directory on a hung server costs no result' '
	limits "slots_dir: $NFS/slots" && fault hang && test_when_finished end_faults &&
	results_arrive_despite ".* does not answer"
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
