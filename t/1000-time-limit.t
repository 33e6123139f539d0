#!/bin/bash
test_description='Time limits and --signal, which Slurm checks every 30 seconds'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start
install "$SOURCE_DIR/t/tools/record-signals" "$CLUSTER/bin"

PATIENCE=240
declare -A job

# start NAME SBATCH_ARGUMENT...
start() {
	submit --time=1 "${@:2}" && job[$1]=$JOB
}

finish() {
	JOB=${job[$1]} && wait_job "$JOB"
}

test_expect_success 'jobs with a time limit are accepted' '
	make_files input &&
	record=$CLUSTER/bin/record-signals &&
	start batch --stage-in=input --wrap "pwd >batch.log; sleep infinity" &&
	start stubborn --stage-in=input --wrap "trap \"\" TERM; pwd >stubborn.log; sleep infinity" &&
	start trap --stage-in=input \
		--wrap "trap \"pwd >trap.log; exit\" TERM; while :; do sleep infinity & wait; done" &&
	start plain-batch --signal=B:USR1@60 "$record" "$PWD/plain-batch" &&
	start staged-batch --signal=B:USR1@60 --stage-in=input "$record" "$PWD/staged-batch" &&
	start plain-step --signal=USR1@60 --wrap "exec srun record-signals $PWD/plain-step" &&
	start staged-step --signal=USR1@60 --stage-in=input \
		--wrap "exec srun record-signals $PWD/staged-step"
'

srun --time=1 --stage-in=input sh -c 'pwd >srun.log; sleep infinity' 2>srun.err &
SRUN=$!

test_expect_success 'results return after the time limit' '
	finish batch &&
	job_ended TIMEOUT &&
	came_from_scratch batch.log
'

test_expect_success 'results return when a job outlives the SIGTERM of its time limit' '
	finish stubborn &&
	job_ended TIMEOUT &&
	came_from_scratch stubborn.log
'

test_expect_success 'what a trap writes at the time limit returns' '
	finish trap &&
	came_from_scratch trap.log
'

test_expect_success '--signal=B:USR1@60 and the final SIGTERM reach the script once each' '
	finish plain-batch &&
	finish staged-batch &&
	file_is plain-batch ready USR1 TERM &&
	test_cmp plain-batch staged-batch
'

test_expect_success '--signal=USR1@60 reaches a step once' '
	finish plain-step &&
	finish staged-step &&
	same "$(grep -c USR1 plain-step)" 1 &&
	same "$(grep -c USR1 staged-step)" 1
'

test_expect_success 'the results of srun return after its time limit' '
	{ wait $SRUN || true; } &&
	has_line "TIME LIMIT" srun.err &&
	wait_until test -e srun.log &&
	came_from_scratch srun.log
'

test_expect_success 'jobs that time out leave no scratch and drain no node' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
