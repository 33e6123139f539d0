#!/bin/bash
test_description='Arrays, several tasks on a node, and several nodes'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

test_expect_success 'each array task has its own scratch, inputs and results' '
	new_workdir &&
	make_files 001.in 002.in 003.in &&
	run_script --array=1-3 --stage-in=%3a.in --stage-out=result:out/%A-%a,*.where <<-\EOF &&
		cat *.in >result
		pwd >$SLURM_ARRAY_TASK_ID.where
	EOF
	job_ended COMPLETED 0:0 &&
	file_is "out/$JOB-1" 001.in &&
	file_is "out/$JOB-2" 002.in &&
	file_is "out/$JOB-3" 003.in &&
	same "$(sort -u ./*.where | wc -l)" 3
'

test_expect_success 'array tasks that write one name lose nothing' '
	new_workdir &&
	submit_script --array=1-3 --stage-chdir=yes <<-\EOF &&
		echo $SLURM_ARRAY_TASK_ID >result
		touch $STAGE_ORIGIN/started-$SLURM_ARRAY_TASK_ID
		until ls $STAGE_ORIGIN/started-{1,2,3} &>/dev/null; do sleep 0.1; done
	EOF
	wait_job &&
	job_ended COMPLETED 0:0 &&
	same "$(sort result* | xargs)" "1 2 3"
'

test_expect_success 'the tasks of a node share one copy, and all wait for it' '
	new_workdir &&
	head -c 50M /dev/urandom | write_file large &&
	srun -N1 -n6 --stage-in=large sh -c "echo \$(stat -c %i large) \$(cksum <large)" >out 2>err &&
	same "$(uniq -c out | cut -c7-8)" "6 " &&
	has_line " $(cksum <large)$" out &&
	same "$(grep -c "^stagehand: staged" err)" 1
'

test_expect_success 'results return once, after the last task of the node' '
	new_workdir &&
	write_script ~alice/relay <<-\EOF &&
		if ((SLURM_PROCID == 0)); then
			echo $$ >pid
			echo early >log
		else
			until [[ -s log && ! -e /proc/$(<pid) ]]; do sleep 0.1; done
			echo late >>log
		fi
	EOF
	srun -N1 -n2 --stage-chdir=yes ~alice/relay 2>err &&
	file_is log early late &&
	same "$(grep -c "^stagehand: returned" err)" 1
'

test_expect_success 'each node of srun has its own scratch with the inputs' '
	new_workdir &&
	make_files input &&
	srun -N2 --stage-chdir=each --stage-in=input \
		sh -c "{ dirname \$PWD; cat input; } >\$SLURMD_NODENAME.out" &&
	file_is n1.out "$CLUSTER/scr/n1" input &&
	file_is n2.out "$CLUSTER/scr/n2" input
'

test_expect_success 'the second node of a batch job gets the inputs and returns its results' '
	new_workdir &&
	make_files input &&
	run_script -N2 --stage-chdir=each --stage-in=input <<-\EOF &&
		srun sh -c "{ pwd; cat input; } >\$SLURMD_NODENAME.out"
	EOF
	job_ended COMPLETED 0:0 &&
	file_is n1.out "$CLUSTER/scr/n1/$JOB" input &&
	file_is n2.out "$CLUSTER/scr/n2/$JOB" input
'

test_expect_success 'nodes that write one name lose nothing' '
	new_workdir &&
	test_expect_code 74 srun -N2 --stage-chdir=each sh -c "echo \$SLURMD_NODENAME >result" &&
	same "$(sort result* | xargs)" "n1 n2"
'

test_expect_success 'a node that runs no step does no harm' '
	new_workdir &&
	run_job -N2 --stage-chdir=each --wrap "touch result" &&
	job_ended COMPLETED 0:0 &&
	files_are . result
'

test_expect_success 'parallel jobs leave no scratch and drain no node' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
