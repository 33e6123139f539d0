#!/bin/bash
test_description='A file server with root squash, quotas, errors and hangs'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip --root-squash
cluster_start

# start COMMANDS [SBATCH_ARGUMENT...]: a job on the file server that ends when `finish` says so.
# Its output goes to a healthy disk.
start() {
	test_when_finished end_faults &&
		rm -f "$SANDBOX/go" &&
		submit -w n1 -D "$ON_NFS" -o "$SANDBOX/home/alice/%j.out" --stage-chdir=yes "${@:2}" \
			--wrap "$1; echo ready; until [ -e $SANDBOX/go ]; do sleep 0.1; done" &&
		OUT=$SANDBOX/home/alice/$JOB.out &&
		wait_for_line ^ready
}
finish() { touch "$SANDBOX/go" && wait_job; }
gc() { SLURMD_NODENAME=n1 stagehand gc; }
with_settings() {
	default_config && printf '%s\n' "$@" >>"$CLUSTER/stagehand.yaml" &&
		test_when_finished default_config
}

test_expect_success 'a job stages and returns files where only its secondary group may' '
	new_nfs_workdir &&
	install -d -o bob -g lab -m 2770 project &&
	install -o bob -g lab -m 640 /etc/hosts project/in &&
	test_must_fail cat "$ON_NFS/project/in" &&
	start "trap \"\" TERM; cp project/in project/out" --stage-in=project &&
	scancel "$JOB" && wait_job &&
	same "$(stat -c %U:%G project/out)" alice:lab
'

for kind in quota quota-on-close eio; do
	test_expect_success "under the fault $kind, the old file stays and the results are held" '
		new_nfs_workdir &&
		write_file result <<<old &&
		start "seq 100000 >result; mkdir many
			for i in 1 2 3 4 5 6 7 8 9; do seq 9999 >many/\$i; done" --stage-in=result &&
		fault $kind 1000 &&
		finish &&
		job_ended FAILED 74:0 &&
		has_line "error: cannot write $ON_NFS/.*: (Disk quota|Input/output)" "$OUT" &&
		files_are . result &&
		file_is result old &&
		end_faults && gc &&
		files_are . result many/{1..9} &&
		seq 100000 | cmp - result &&
		seq 9999 | cmp - many/9
	'
done

test_expect_success 'an input that cannot be read fails the job with 66' '
	new_nfs_workdir &&
	make_files input &&
	test_when_finished end_faults && fault eio &&
	run_job -D "$ON_NFS" -o "$PWD/log" --stage-in=input --wrap "echo ran" &&
	job_ended FAILED 66:0 &&
	has_line "cannot read $ON_NFS/input: Input/output error" log &&
	has_no_line ^ran log
'

test_expect_success 'a hung server releases the node at epilog_limit, and the results are held' '
	with_settings "transfer: {epilog_limit: 2s}" &&
	new_nfs_workdir &&
	start "echo precious >result" &&
	fault hang &&
	scancel "$JOB" && wait_job &&
	wait_for_line "epilog_limit.*held on n1" &&
	srun -w n1 -D / true &&
	end_faults && gc &&
	files_are . result && file_is result precious
'

test_expect_success 'results for a hung server go to rescue_dir' '
	with_settings "  rescue_dir: $SANDBOX/home/%u/rescued" "transfer: {epilog_limit: 8s}" &&
	new_nfs_workdir &&
	start "echo precious >result" &&
	fault hang &&
	scancel "$JOB" && wait_job &&
	file_is "$SANDBOX/home/alice/rescued/result" precious &&
	wait_for_line "they are in $SANDBOX/home/alice/rescued"
'

test_expect_success 'with a hung server, files that --stage-out missed go to rescue_dir' '
	with_settings "  rescue_dir: $SANDBOX/home/%u/rescued" "transfer: {epilog_limit: 8s}" &&
	new_nfs_workdir &&
	start "echo precious >unmatched" --stage-out=typo --stage-checkpoint=state &&
	fault hang &&
	scancel "$JOB" && wait_job &&
	file_is "$SANDBOX/home/alice/rescued/unmatched" precious
'

test_expect_success 'a job that hangs on its inputs can be cancelled' '
	new_nfs_workdir &&
	make_files input &&
	test_when_finished end_faults && fault hang &&
	submit -w n1 -D "$PWD" --stage-in="$ON_NFS/input::optional" --wrap "echo ran" &&
	wait_until eval "compgen -G \"$CLUSTER/scr/n1/.stagehand/$JOB.*/work/context\"" &&
	scancel "$JOB" && wait_job &&
	has_no_line ^ran "$OUT"
'

test_expect_success "a failure on a job's second node reaches its output and its exit code" '
	new_workdir &&
	as_user mkdir -m 555 closed &&
	run_job -N2 --stage-chdir=each --wrap "srun -N1 -n1 -w n2 touch closed/result" &&
	job_ended FAILED 74:0 &&
	has_line "error: cannot create $PWD/closed/result: Permission denied" "$OUT" &&
	has_line "held on n[12]" "$OUT" &&
	fetch_held_results
'

mkdir "$SANDBOX/small" && mount -t tmpfs -o size=1m tmpfs "$SANDBOX/small"

test_expect_success 'too little scratch gives a clear error before the command runs' '
	use_config <<<"scratch: {roots: [$SANDBOX/small]}" &&
	new_workdir &&
	head -c 2000000 /dev/urandom | write_file big &&
	for option in --stage-scratch=2M --stage-in=big; do
		run_job "$option" --wrap "echo ran" &&
		job_ended FAILED 66:0 &&
		has_line "not enough space in $SANDBOX/small" "$OUT" &&
		has_no_line ^ran "$OUT" || return 1
	done
'

test_expect_success 'a job that fills its scratch still gets its results back' '
	use_config <<<"scratch: {roots: [$SANDBOX/small]}" &&
	new_workdir &&
	run_job --stage-chdir=yes --wrap "echo precious >result; cat /dev/zero >filler" &&
	job_ended FAILED 1:0 &&
	files_are . result filler && file_is result precious
'

test_expect_success 'a scratch disk that is full already refuses the job' '
	use_config <<<"scratch: {roots: [$SANDBOX/small]}" &&
	wait_until eval "! compgen -G \"$SANDBOX/small/.stagehand/trash/*\"" &&
	test_must_fail cat /dev/zero >"$SANDBOX/small/filler" &&
	new_workdir &&
	run_job --stage-scratch --wrap "echo ran" &&
	job_ended FAILED 66:0 &&
	has_line "No space left on device" "$OUT"
'

test_expect_success 'no scratch is left and no node is drained' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
