#!/bin/bash
test_description='Progress, and what admins are told'
. "$(dirname "$0")/sharness.d/setup.bash"
default_config
echo 'transfer: {bandwidth: 10K}' >>"$CLUSTER/stagehand.yaml"
cluster_start
"$SOURCE_DIR/t/tools/listen-to-syslog" "$SANDBOX/syslog" || bail_out "no syslog"

head -c 10M /dev/urandom | write_file big
submit --stage-in=big --wrap true
SLOW=$JOB SLOW_OUT=$OUT

test_expect_success 'a terminal gets a progress bar, which is wiped at the end' '
	head -c 25K big | write_file small &&
	as_user script -qec "srun --pty --stage-in=small true" /dev/null >screen </dev/null &&
	has_line "staging [0-9]+% \[[= ]+\] .* of 25.0 KiB" screen &&
	has_line "$(printf " \r")stagehand: staged 1 file" screen
'

test_expect_success 'each transfer gives syslog one line' '
	new_workdir && make_files "my input" &&
	run_job -w n2 --stage-in="my input" --wrap "echo x >a; echo y >b" &&
	wait_for_line "job=$JOB .*direction=out" "$SANDBOX/syslog" &&
	same "$(grep -c "transfer job=$JOB " "$SANDBOX/syslog")" 2 &&
	who="job=$JOB node=n2 uid=[0-9]+ user=alice" &&
	has_line "transfer $who direction=out files=2 bytes=4 .*failures=0 path=$PWD$" "$SANDBOX/syslog"
'

test_expect_success 'syslog hears of held results' '
	new_workdir && as_user mkdir -m 555 closed &&
	run_job --stage-chdir=yes --wrap "touch closed/x" &&
	wait_for_line "job $JOB: .*held on" "$SANDBOX/syslog"
'

test_expect_success 'an output file gets a line of progress during a long transfer' '
	progress="[0-9]+% .* of 10.0 MiB, 0 of 1 file, .*/s, .* left" &&
	PATIENCE=120 wait_for_line "^stagehand: staging: $progress$" "$SLOW_OUT" &&
	scancel "$SLOW"
'

test_done
