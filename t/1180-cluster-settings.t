#!/bin/bash
test_description='Staging under PrologFlags=Alloc, in interactive steps and heterogeneous jobs'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start PrologFlags=Alloc LaunchParameters=use_interactive_step \
	SchedulerParameters=bf_interval=1,sched_interval=1

test_expect_success 'the shell of salloc runs in scratch, and its results return when it ends' '
	new_workdir &&
	make_files input &&
	echo "pwd >where; srun cp input copy </dev/null; exit" |
		as_user script -qec "salloc --stage-in=input" /dev/null &&
	came_from_scratch where &&
	file_is copy input
'

test_expect_success 'each component of a heterogeneous job has its inputs and returns its results' '
	new_workdir &&
	make_files input &&
	run_script --stage-chdir=each --stage-in=input -w n1 : -w n2 <<-\EOF &&
		srun --het-group=0,1 sh -c "cp input \$SLURMD_NODENAME; pwd >where.\$SLURMD_NODENAME"
	EOF
	wait_until test -e where.n2 &&
	came_from_scratch where.n1 &&
	has_line "^$CLUSTER/scr/n2/" where.n2 &&
	file_is n2 input
'

test_expect_success 'a step on another node starts in the same place of its own scratch' '
	new_workdir &&
	make_files sub/input &&
	run_script -N2 --stage-chdir=each --stage-in=sub <<-\EOF &&
		cd sub && srun -N1 -n1 -w n2 sh -c "cp input copy; pwd >where"
	EOF
	file_is sub/copy sub/input &&
	file_is sub/where "$CLUSTER/scr/n2/$JOB/sub"
'

test_expect_success 'jobs under PrologFlags=Alloc leave no scratch and drain no node' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
