#!/bin/bash
test_description='Results return however a job ends'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start PreemptType=preempt/partition_prio PreemptMode=CANCEL \
	"PartitionName=main Nodes=ALL Default=YES" "PartitionName=urgent Nodes=ALL PriorityTier=2"

# start_job COMMANDS [SBATCH_ARGUMENT...]: returns once the job has run them and is idle.
start_job() {
	new_workdir &&
		submit --stage-chdir=yes "${@:2}" --wrap "$1; echo ready; sleep infinity" &&
		wait_for_line ^ready
}

test_expect_success 'results return after a failure, with the exit code of the job' '
	new_workdir &&
	run_job --stage-chdir=yes --wrap "pwd >log; exit 3" &&
	job_ended FAILED 3:0 &&
	came_from_scratch log
'

test_expect_success 'results return after scancel' '
	start_job "pwd >log" &&
	test ! -e log &&
	scancel "$JOB" &&
	wait_job &&
	job_ended CANCELLED &&
	came_from_scratch log
'

test_expect_success 'when the whole job is killed, the epilog returns the results and says so' '
	start_job "trap \"\" TERM; pwd >log" &&
	scancel "$JOB" &&
	wait_job &&
	came_from_scratch log &&
	same "$(stat -c %U log)" alice &&
	has_line "^stagehand: returned 1 file " "$OUT"
'

test_expect_success 'the epilog delivers with the secondary groups of the user' '
	install -d -o bob -g lab -m 2770 "$SANDBOX/project" &&
	start_job "trap \"\" TERM; touch log" --stage-out="log:$SANDBOX/project/" &&
	scancel "$JOB" &&
	wait_job &&
	same "$(stat -c %U:%G "$SANDBOX/project/log")" alice:lab
'

test_expect_success 'results return after preemption' '
	start_job "pwd >log" -w n1 &&
	srun -p urgent -w n1 --exclusive true &&
	wait_job &&
	job_ended PREEMPTED &&
	came_from_scratch log
'

test_expect_success 'a requeued job delivers, and starts again with what it delivered' '
	new_workdir &&
	submit_script --stage-chdir=yes -w n1 <<-\EOF &&
		ls >run-${SLURM_RESTART_COUNT:-0}
		echo ready
		[[ $SLURM_RESTART_COUNT ]] || sleep infinity
	EOF
	wait_for_line ^ready &&
	scontrol requeue "$JOB" &&
	wait_until eval "[[ \$(job_field JobState) == PENDING ]]" &&
	file_is run-0 run-0 &&
	scontrol update JobId="$JOB" StartTime=now+2 &&
	PATIENCE=180 wait_job &&
	job_ended COMPLETED 0:0 &&
	file_is run-1 run-0 run-1
'

test_expect_success 'sbatch --wait returns with the results in place' '
	new_workdir &&
	sbatch --wait --stage-chdir=yes --wrap "seq 1000 | xargs touch; pwd >log" &&
	files_are . {1..1000} log &&
	came_from_scratch log
'

test_expect_success 'a dependent job finds the results of a cancelled one' '
	start_job "trap \"\" TERM; pwd >first" &&
	first=$JOB &&
	submit --dependency="afterany:$first" --stage-in=first --wrap "cp first second" &&
	scancel "$first" &&
	wait_job &&
	came_from_scratch second
'

test_expect_success 'a background process does not keep the job from ending' '
	new_workdir &&
	run_job --stage-chdir=yes --wrap "pwd >log; while :; do echo line >>log; sleep 0.01; done &" &&
	job_ended COMPLETED 0:0 &&
	files_are . log &&
	came_from_scratch log
'

test_expect_success 'however jobs end, they leave no scratch and drain no node' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
