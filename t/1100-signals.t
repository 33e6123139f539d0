#!/bin/bash
test_description='A supervised job gets each signal once, as it would unsupervised'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start
install "$SOURCE_DIR/t/tools/record-signals" "$CLUSTER/bin"

# Each of these leaves in LOG what one job received. The job goes on recording until Slurm kills
# it, so a double that comes late is seen too.

# through_scancel LOG OPTION SCANCEL_OPTION
through_scancel() {
	submit "$2" "$CLUSTER/bin/record-signals" "$PWD/$1" &&
		wait_for_line ready "$1" &&
		scancel --signal=USR1 "$3" "$JOB" &&
		wait_for_line USR1 "$1" &&
		scancel "$JOB" &&
		wait_job "$JOB"
}

# through_srun LOG OPTION SIGNAL
through_srun() {
	as_user sh -c 'echo $$ >"$0.pid"; exec "$@"' "$1" \
		srun --disable-status -J "$PWD/$1" "$2" record-signals "$PWD/$1" &
	wait_for_line ready "$1" &&
		kill -s "$3" "$(<"$1.pid")" &&
		wait_for_line "$3" "$1" &&
		scancel --name="$PWD/$1" || return
	# How srun exits after a cancel depends on whether it outwaits the step.
	wait $! || true
}

# from_itself LOG OPTION TARGET: TARGET is a process id as the script would write it.
from_itself() {
	submit_script "$2" <<-EOF &&
		(trap "" USR1; until grep -qs ready $PWD/$1; do sleep 0.1; done; kill -USR1 $3) &
		exec record-signals $PWD/$1
	EOF
		wait_for_line USR1 "$1" &&
		scancel "$JOB" &&
		wait_job "$JOB"
}

# both FUNCTION ARGUMENT: records a plain job and a staged one side by side.
both() {
	new_workdir || return
	"$1" plain --comment=plain "$2" &
	local plain=$!
	"$1" staged --stage-chdir=yes "$2" && wait $plain && test_cmp plain staged
}

test_expect_success 'scancel --batch and then scancel deliver one signal each' '
	both through_scancel --batch &&
	file_is staged ready USR1 TERM
'

test_expect_success 'scancel --full delivers one signal' '
	both through_scancel --full &&
	file_is staged ready USR1 TERM
'

test_expect_success 'a signal that srun forwards arrives once' '
	both through_srun USR2 &&
	file_is staged ready USR2 TERM
'

test_expect_success 'Ctrl-C to srun arrives once' '
	both through_srun INT &&
	same "$(grep -c INT staged)" 1
'

test_expect_success 'a signal to SLURM_TASK_PID arrives once' '
	both from_itself \$SLURM_TASK_PID &&
	file_is staged ready USR1 TERM
'

test_expect_success 'a signal to the process group arrives once' '
	both from_itself 0 &&
	file_is staged ready USR1 TERM
'

test_done
