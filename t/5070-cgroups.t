#!/bin/bash
test_description='Signals and memory limits under proctrack/cgroup and task/cgroup'
. "$(dirname "$0")/sharness.d/setup.bash"

# Under version 2, slurmd wants a scope from the machine's own systemd, which the sandbox hides.
if [[ -z ${STAGEHAND_GUEST-} ]]; then
	if [[ ! -w /sys/fs/cgroup/freezer || ! -w /sys/fs/cgroup/memory ]]; then
		skip_all='version 1 of cgroups is not mounted'
		test_done
	fi
	printf '%s\n' CgroupPlugin=cgroup/v1 ConstrainRAMSpace=yes ConstrainSwapSpace=yes \
		>"$CLUSTER/cgroup.conf"
fi
cluster_start ProctrackType=proctrack/cgroup TaskPlugin=task/cgroup

write_script "$SANDBOX/home/alice/listen" <<'SCRIPT'
for signal in USR1 USR2; do trap "echo $signal" $signal; done
trap 'echo TERM; pwd >result; exit 7' TERM
echo ready
while :; do sleep 0.05 & wait; done 2>/dev/null
SCRIPT

hears() {
	new_workdir &&
		submit "$@" "$SANDBOX/home/alice/listen" && wait_for_line ^ready &&
		scancel --batch --signal=USR1 "$JOB" && wait_for_line ^USR1 &&
		scancel --full --signal=USR2 "$JOB" && wait_for_line ^USR2 &&
		scancel "$JOB" && wait_job &&
		same "$(grep -E '^(USR|TERM)' "$OUT" | xargs) $(job_field ExitCode)" "USR1 USR2 TERM 7:0"
}

test_expect_success 'a staged job hears each signal once, as a plain one does' '
	hears &&
	hears --stage-chdir=yes &&
	came_from_scratch result
'

test_expect_success 'results return after the job runs out of memory' '
	new_workdir &&
	run_job --mem=200M --stage-chdir=yes --wrap "pwd >result; exec tail /dev/zero" &&
	job_ended OUT_OF_MEMORY &&
	came_from_scratch result
'

test_expect_success 'copying far more than its memory does not get a job killed' '
	new_workdir &&
	as_user sh -c "yes | head -c 800M >input" &&
	run_job --mem=200M --stage-in=input --wrap "mv input result" &&
	job_ended COMPLETED 0:0 &&
	cmp input result
'

test_expect_success 'no scratch is left and no node is drained' '
	scratch_is_removed &&
	no_node_is_drained &&
	cluster_stop
'

test_done
