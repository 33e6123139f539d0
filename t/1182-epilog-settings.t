#!/bin/bash
test_description='Staging under PrologEpilogTimeout and PrologFlags=RunInJob'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
cluster_start PrologEpilogTimeout=8

test_expect_success 'an epilog holds the results before Slurm would kill it and drain the node' '
	new_nfs_workdir &&
	results=$PWD &&
	new_workdir &&
	submit -w n1 --stage-out="result:$ON_NFS/" \
		--wrap "echo kept >\$STAGE_DIR/result; echo ready; sleep infinity" &&
	wait_for_line ^ready &&
	test_when_finished end_faults &&
	fault hang &&
	scancel --signal=KILL --full "$JOB" &&
	wait_job &&
	no_node_is_drained &&
	wait_for_line "within the time that Slurm gives an epilog \(4s\).* held on n1" &&
	end_faults &&
	gc_on n1 &&
	file_is "$results/result" kept
'

test_expect_success 'an epilog that is itself stuck drains no node, and gc returns the results' '
	new_workdir &&
	mv "$CLUSTER/libexec/stagehand-root" "$CLUSTER/libexec/real" &&
	test_when_finished install_stagehand &&
	printf "%s\n" "#!/bin/sh" "[ \$1 != close ] || exec /bin/sleep 600" \
		"exec $CLUSTER/libexec/real \"\$@\"" |
		install /dev/stdin "$CLUSTER/libexec/stagehand-root" &&
	submit -w n1 --stage-chdir=yes --wrap "echo kept >result; echo ready \$PPID; sleep infinity" &&
	wait_for_line ^ready &&
	kill -KILL "$(sed -n "s/^ready //p" "$OUT")" &&
	wait_job &&
	no_node_is_drained &&
	test ! -e result &&
	gc_on n1 &&
	file_is result kept
'

if ! slurm_is_older_than 24.05; then
	test_set_prereq RUN_IN_JOB
	cluster_stop
	cluster_start PrologFlags=RunInJob
fi

test_expect_success RUN_IN_JOB 'doctor reports PrologFlags=RunInJob' '
	new_workdir &&
	test_expect_code 1 stagehand doctor --skip policy >found &&
	has_line "PrologFlags=RunInJob" found
'

test_expect_success RUN_IN_JOB 'under RunInJob, gc does the work of the epilog' '
	new_workdir &&
	submit -w n1 --stage-chdir=yes --wrap "pwd >where; echo ready \$PPID; sleep infinity" &&
	wait_for_line ^ready &&
	kill -KILL "$(sed -n "s/^ready //p" "$OUT")" &&
	wait_job &&
	test ! -e where &&
	gc_on n1 &&
	came_from_scratch where &&
	scratch_is_removed &&
	no_node_is_drained
'

test_done
