#!/bin/bash
test_description='stagehand policy audit'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'policy: {exempt: {accounts: [staff]}, memory: {action: off}}' >"$CLUSTER/stagehand.yaml"
echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
	>"$CLUSTER/job_submit.lua"
cluster_start

# raised THROTTLE SBATCH_ARGUMENT...
raised() {
	submit --hold --array=1-100 --wrap true "${@:2}" &&
		as_user scontrol update JobId="$JOB" ArrayTaskThrottle="$1"
}
# Slurm keeps a record of a waiting task only once it differs from the others.
end_a_task() { scontrol update JobId="${JOB}_3" Comment=apart && scancel "${JOB}_3"; }
throttle_is() { same "$(job_field ArrayTaskThrottle | sort -u)" "$1"; }

test_expect_success 'the audit finds nothing in arrays that are within their limits' '
	: >"$CLUSTER/job_submit.lua" &&
	stagehand policy install &&
	raised 5 -G1 &&
	raised 90 &&
	raised 90 --stage-scratch &&
	raised 90 -G1 --account=staff &&
	stagehand policy audit >found &&
	file_is found "Every array is within its limit."
'

test_expect_success 'the audit reports a raised throttle, and only --fix puts it back' '
	raised 90 --gpus=1 &&
	test_expect_code 1 stagehand policy audit >found &&
	has_line "^array $JOB of alice has %90, and the limit is %20" found &&
	throttle_is 90 &&
	stagehand policy audit --fix --json >found &&
	same "$(jq -c ".arrays[] | [.job, .throttle, .limit, .fixed]" found)" "[\"$JOB\",90,20,true]" &&
	throttle_is 20 &&
	stagehand policy audit
'

test_expect_success 'audit --fix puts back the throttle of an array that stages files' '
	raised 0 --stage-out=result &&
	stagehand policy audit --fix &&
	throttle_is 20
'

test_expect_success 'audit --fix throttles an array that was given GPUs later' '
	raised 0 &&
	as_user scontrol update JobId="$JOB" Gres=gpu:1 &&
	stagehand policy audit --fix &&
	throttle_is 20
'

test_expect_success 'audit --fix throttles an array that gets GPUs by taking whole nodes' '
	raised 90 --exclusive &&
	stagehand policy audit --fix &&
	throttle_is 20
'

test_expect_success 'audit --fix and waive succeed for an array in which a task has ended' '
	raised 90 -G1 &&
	end_a_task &&
	stagehand policy audit --fix >found &&
	has_line "^array $JOB of alice has %90.*put back" found &&
	stagehand policy audit &&
	raised 90 -G1 &&
	end_a_task &&
	stagehand policy waive "$JOB" &&
	stagehand policy audit
'

test_expect_success 'neither a misleading name nor a split hides an array from the audit' '
	raised 20 -G1 --begin=now+1day --job-name="x ArrayTaskThrottle=1" --account="a|b" &&
	as_user scontrol update JobId="${JOB}_[1-99]" Nice=1 &&
	as_user scontrol update JobId="$JOB" ArrayTaskThrottle=70 &&
	stagehand policy audit --fix >found &&
	has_line "^array $JOB of alice has %70.*put back" found &&
	stagehand policy audit
'

test_expect_success "audit --fix needs only its unit's capabilities, whoever owns the directory" '
	unit=$STAGEHAND_BUILD/etc/systemd/stagehand-audit.service &&
	kept=$(sed -n "s/^CapabilityBoundingSet=CAP_//p" "$unit") &&
	raised 90 -G1 &&
	scontrol create PartitionName=later Nodes=n1 &&
	chown bob "$CLUSTER" &&
	test_when_finished "chown root $CLUSTER" &&
	setpriv --no-new-privs --bounding-set="-all,+${kept,,}" stagehand policy audit --fix &&
	throttle_is 20 &&
	has_line "\<later\>" "$CLUSTER/job_submit.lua"
'

test_done
