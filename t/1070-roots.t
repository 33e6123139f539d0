#!/bin/bash
test_description='Scratch roots and scratch.always'
. "$(dirname "$0")/sharness.d/setup.bash"
# A job's id names its directory in /tmp, which other runs of this file share.
cluster_start FirstJobId=$((RANDOM * 1000 + 1))

test_expect_success 'the first usable root is taken' '
	new_workdir &&
	mkdir "$CLUSTER/second" "$CLUSTER/third" &&
	use_config <<<"scratch: {roots: [$CLUSTER/absent, $CLUSTER/second, $CLUSTER/third]}" &&
	run_job --stage-chdir=yes --wrap "pwd >where" &&
	file_is where "$CLUSTER/second/$JOB" &&
	wait_until test ! -e "$CLUSTER/second/$JOB"
'

use_tmpdir_root() {
	use_config <<-EOF
		scratch:
		  roots: [$CLUSTER/absent, \$TMPDIR]
		  state_dir: $CLUSTER/state-dir
	EOF
}

test_expect_success 'a $TMPDIR root is the TMPDIR of the job, and is left as it was' '
	new_workdir &&
	use_tmpdir_root &&
	make_files input "$PWD.local/other" &&
	TMPDIR=$PWD.local run_job --stage-in=input --wrap "pwd >where" &&
	job_ended COMPLETED 0:0 &&
	file_is where "$PWD.local/$JOB" &&
	wait_until eval "[[ \$(ls -A $PWD.local) == other ]]"
'

test_expect_success 'under a $TMPDIR root, results return after the job is killed' '
	new_workdir &&
	use_tmpdir_root &&
	as_user mkdir "$PWD.local" &&
	TMPDIR=$PWD.local submit --stage-chdir=yes --wrap "trap \"\" TERM; pwd >where; echo ready; sleep infinity" &&
	wait_for_line ^ready &&
	scancel "$JOB" &&
	wait_job &&
	file_is where "$PWD.local/$JOB" &&
	wait_until test ! -e "$PWD.local/$JOB"
'

test_expect_success 'on another node it is that TMPDIR too, and not the one that the first node set' '
	new_workdir &&
	use_tmpdir_root &&
	as_user mkdir "$PWD.local" &&
	TMPDIR=$PWD.local run_job -N2 --stage-scratch --wrap "srun -N1 -w n2 printenv STAGE_DIR >where" &&
	has_line "^$PWD.local/$JOB(.n2)?$" where && has_no_line n1 where
'

test_expect_success 'a job with no TMPDIR gets its scratch in /tmp' '
	new_workdir &&
	use_tmpdir_root &&
	run_job --stage-chdir=yes --wrap "pwd >where" &&
	file_is where "/tmp/$JOB" &&
	wait_until test ! -e "/tmp/$JOB"
'

test_expect_success 'with no usable root the job fails with 66 and does not run' '
	new_workdir &&
	use_config <<<"scratch: {roots: [$CLUSTER/absent]}" &&
	run_job --stage-scratch --wrap "touch $PWD/ran" &&
	job_ended FAILED 66:0 &&
	has_line "^stagehand: .*$CLUSTER/absent" "$OUT" &&
	test ! -e ran &&
	no_node_is_drained
'

test_expect_success 'scratch.always gives a scratch to a job that asked for none' '
	new_workdir &&
	use_config <<<"scratch: {roots: [\"$CLUSTER/scr/%n\"], always: true}" &&
	run_job -w n2 --wrap "touch \$TMPDIR/junk; echo \$STAGE_DIR \$TMPDIR >where" &&
	job_ended COMPLETED 0:0 &&
	file_is where "$CLUSTER/scr/n2/$JOB $CLUSTER/scr/n2/$JOB" &&
	files_are . where &&
	scratch_is_removed
'

test_done
