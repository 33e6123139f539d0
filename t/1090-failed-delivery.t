#!/bin/bash
test_description='A result that cannot be delivered is kept'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

# is_held NAME: a file of that name is still on the node.
is_held() {
	find "$CLUSTER/scr" -type f -name "$1" | grep .
}

test_expect_success 'an unwritable destination fails the job with 74 and keeps the data' '
	new_workdir &&
	as_user mkdir -m 555 locked &&
	run_job --stage-chdir=yes --stage-out=refused:locked/,fine \
		--wrap "echo data >refused; echo data >fine" &&
	job_ended FAILED 74:0 &&
	has_line "^stagehand: .*refused.*Permission denied" "$OUT" &&
	files_are . fine &&
	file_is "$(is_held refused)" data
'

test_expect_success 'the message about an undelivered result says where the data is' '
	held=$(is_held refused) &&
	has_line "^stagehand: .*$(dirname "$held")" "$OUT"
'

test_expect_success 'a full disk leaves the old file whole, and the new one held' '
	new_workdir &&
	mkdir small &&
	mount -t tmpfs -o size=1m,uid=alice tmpfs small &&
	make_files small/large &&
	run_job --stage-in=small/large --wrap "head -c 3M /dev/urandom >small/large" &&
	job_ended FAILED 74:0 &&
	has_line "^stagehand: .*large.*No space left" "$OUT" &&
	files_are small large &&
	file_is small/large small/large &&
	same "$(stat -c %s "$(is_held large)")" 3145728
'

test_expect_success 'the exit code of a job wins over a failed delivery, whose data is still kept' '
	new_workdir &&
	as_user mkdir -m 555 locked &&
	test_expect_code 3 srun --stage-chdir=yes --stage-out=partial:locked/ \
		sh -c "touch partial; exit 3" &&
	wait_until eval "[[ -z \$(squeue -h) ]]" &&
	is_held partial
'

test_expect_success 'when no pattern of --stage-out matches, new files are held' '
	new_workdir &&
	run_job --stage-chdir=yes --stage-out="*.typo" --wrap "touch unmatched" &&
	files_are . &&
	is_held unmatched
'

test_expect_success 'failed deliveries drain no node' '
	no_node_is_drained
'

test_done
