#!/bin/bash
test_description='stagehand gpus'
. "$(dirname "$0")/sharness.d/setup.bash"
LONG=a-node-with-a-name-that-is-much-too-long-for-any-table-01
cluster_start 'NodeName=n1 Gres=gpu:4 Features=TitanV' 'NodeName=n2 Gres=gpu:v100:1,gpu:a100:2' \
	'NodeName=c1' "NodeName=$LONG Gres=gpu:mystery:1" 'PartitionName=main Nodes=ALL Default=YES' \
	'PartitionName=old Nodes=n1' 'PartitionName=cpu Nodes=c1'

gpus() { as_user stagehand gpus "$@"; }
reports() { same "$(gpus --json "${@:3}" | jq -r "$1" | paste -sd' ')" "$2"; }
FREE='.partitions[] | .name, .free, .total'

# Sets $GOT to the job's GPUs, by its own account.
occupy() {
	submit --wrap 'echo "got $SLURM_JOB_GPUS"; exec sleep infinity' "$@" &&
		wait_for_line ^got && GOT=$(sed -n 's/^got //p' "$OUT") && [[ -n $GOT ]]
}
holds() { reports "[.gpus[] | select(.job == \"$1\") | .index | tostring] | join(\",\")" "$2"; }

test_expect_success 'gpus shows the model, architecture and memory of each GPU, in 80 columns' '
	gpus >out &&
	has_line "^n1 +3 +[Tt].* sm_70 +12G +free$" out &&
	has_line "^n2 +[0-2] +A100 +sm_80 +40G +free$" out &&
	has_line "^a-node.*~.*-01 +0 +mystery +\? +\? +free$" out &&
	has_line "^main +8 +8 +2 A100, " out &&
	has_no_line "^.{81}" out
'

test_expect_success 'gpus PARTITION counts only the GPUs of that partition' '
	reports "$FREE" "old 4 4" old
'

test_expect_success 'gpus says so if a partition has no GPUs' '
	gpus cpu >out &&
	file_is out "There are no GPUs in cpu."
'

test_expect_success 'gpus exits 2 on an unknown partition, and names the nearest' '
	test_expect_code 2 gpus mian 2>err &&
	has_line "nearest is main" err
'

test_expect_success 'gpus shows the job that holds each GPU, and its time left' '
	occupy -w n1 --gres=gpu:2 --time=2-0 &&
	first=$JOB &&
	first_got=$GOT &&
	holds $first $first_got &&
	gpus >out &&
	has_line "^n1 .* used +alice +$JOB +(1-23:5|2-00:0)" out &&
	has_no_line "^.{81}" out &&
	reports "[.gpus[].seconds_left // 0] | max | . > 172000 and . <= 172800" true &&
	occupy --gres=gpu:a100:1 &&
	holds $JOB $GOT &&
	reports ".gpus[] | select(.job == \"$JOB\") | .model, .seconds_left" "A100 null" &&
	reports "$FREE" "main 5 8 old 2 4"
'

test_expect_success 'a job name with bars, escapes or lines like those of scontrol is harmless' '
	name=$(printf "a|b\033[2J\n     Nodes=n1 CPU_IDs=0 Mem=1 GRES=gpu:4(IDX:0-3)\nx") &&
	occupy -w n1 --gres=gpu:1 --job-name="$name" &&
	holds $first $first_got &&
	holds $JOB $GOT &&
	reports "$FREE" "old 1 4" old &&
	gpus >out &&
	has_no_line "[[:cntrl:]]" out
'

test_expect_success 'gpus names an array task as JOB_INDEX' '
	submit -w n2 --gres=gpu:v100:1 --array=5 --wrap "exec sleep infinity" &&
	wait_until reports ".gpus[] | select(.type == \"v100\") | .job" ${JOB}_5
'

test_expect_success 'GPUs of drained and down nodes, and of closed partitions, are not free' '
	scontrol update PartitionName=old State=DOWN &&
	reports "$FREE" "main 3 8 old 0 4" &&
	scontrol update NodeName=n1 State=DRAIN Reason="fan | broken" &&
	scontrol update NodeName=$LONG State=DOWN Reason=test &&
	reports "$FREE" "main 1 8 old 0 4" &&
	reports "[.gpus[].state] | unique[]" "down draining free used"
'

test_expect_success 'gpus uses colour on a terminal, unless NO_COLOR is set' '
	TERM=xterm NO_COLOR= script -qec "stagehand gpus" /dev/null >out &&
	has_line "\[32mn2 " out &&
	TERM=xterm NO_COLOR=1 script -qec "stagehand gpus" /dev/null >out &&
	has_line "^NODE" out &&
	has_no_line "\[[0-9]+m" out
'

test_expect_success 'gpus shows the holders of GPUs on a node that is still booting' '
	cluster_stop &&
	rm "$CLUSTER/gres.conf" &&
	cluster_start "NodeName=b[1] Gres=gpu:a100:4 State=CLOUD" PrivateData=cloud SuspendTime=3600 \
		ResumeProgram=/bin/true SuspendProgram=/bin/true ResumeTimeout=3600 &&
	submit --gres=gpu:2 --wrap true &&
	first=$JOB &&
	submit --gres=gpu:1 --wrap true &&
	wait_until reports "[.gpus[].job] | sort[]" "null $first $first $JOB"
'

test_done
