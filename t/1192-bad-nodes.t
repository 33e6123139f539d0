#!/bin/bash
test_description='Jobs on a node whose scratch disk is dead or full'
. "$(dirname "$0")/sharness.d/setup.bash"
cat >"$CLUSTER/job_submit.lua" <<LUA
function slurm_job_submit() return slurm.SUCCESS end
function slurm_job_modify(_, _, _, user)
  local refusal = user ~= 0 and io.open("$SANDBOX/no-updates")
  return refusal and refusal:close() and slurm.ERROR or slurm.SUCCESS
end
LUA
cluster_start 'NodeName=n1 Weight=1' 'NodeName=n2 Weight=5'

disk() {
	mount -t tmpfs -o "$2,mode=755" tmpfs "$CLUSTER/scr/$1" &&
		test_when_finished "umount -l $CLUSTER/scr/$1"
}
failed_starts() {
	SLURMD_NODENAME=n1 stagehand usage --prometheus | sed -n 's/^stagehand_failed_starts_total //p'
}
is_pending() { [[ $(squeue -h -j "$JOB" -o %T) == PENDING && $(job_field Restarts) == "$1" ]]; }

for option in --stage --stage-data=data --stage-env; do
	test_expect_success "with $option, a job runs unstaged on a dead disk, and says so once" '
		disk n1 ro,size=1m &&
		new_workdir &&
		make_files data/a &&
		run_script -w n1 $option <<-\EOF &&
			echo $STAGE_DIR >where; cp data/a $STAGE_DIR
			srun sh -c "cat \$STAGE_DIR/a" >seen && rm $(mktemp)
		EOF
		has_line ^/ where &&
		test ! -e "$(<where)" &&
		job_ended COMPLETED 0:0 &&
		file_is seen data/a &&
		same "$(job_field Restarts)" 0 &&
		same "$(wc -l <"$OUT")" 1 &&
		has_line "runs unstaged on n1: no scratch root" "$OUT"
	'
done

export TMPDIR=$SANDBOX/home/alice # for what such jobs leave

test_expect_success "a directory that has the name of a job's stand-in for scratch is left alone" '
	disk n1 ro,size=1m &&
	new_workdir &&
	submit_script --hold -w n1 --stage <<<"echo \$STAGE_DIR >where" &&
	make_files "$TMPDIR/stagehand-$JOB.n1/mine" &&
	chmod 700 "$TMPDIR/stagehand-$JOB.n1" &&
	scontrol release "$JOB" &&
	wait_job &&
	job_ended COMPLETED 0:0 &&
	test -e "$TMPDIR/stagehand-$JOB.n1/mine" &&
	has_line "^$TMPDIR/" where &&
	test ! -e "$(<where)"
'

test_expect_success 'all tasks of srun --stage run unstaged on a dead disk' '
	disk n1 ro,size=1m &&
	new_workdir &&
	srun -w n1 -n2 --stage sh -c "echo >out\$SLURM_PROCID" &&
	files_are . out0 out1
'

for dead in n1 n2; do
	test_expect_success "a job reads its data on both its nodes, though the disk of $dead is dead" '
		disk $dead ro,size=1m &&
		new_workdir &&
		make_files data/a &&
		run_script -N2 --stage-data=data <<-\EOF &&
			srun sh -c "cat data/a && rm \$(mktemp)" >seen
		EOF
		job_ended COMPLETED 0:0 &&
		same "$(xargs <seen)" "data/a data/a" &&
		same "$(srun -N2 --stage-data=data cat data/a | xargs)" "data/a data/a"
	'
done

test_expect_success 'a job with --stage-scratch counts as a failed start on a dead disk' '
	disk n1 ro,size=1m &&
	new_workdir &&
	before=$(failed_starts) &&
	run_script -w n1 --stage --stage-scratch <<<"touch ran" &&
	job_ended FAILED 66:0 &&
	test ! -e ran &&
	same "$(failed_starts)" $((before + 1))
'

test_expect_success 'a job whose input is missing counts as a failed start' '
	new_workdir &&
	before=$(failed_starts) &&
	run_script -w n1 --stage-in=absent <<<true &&
	same "$(failed_starts)" $((before + 1))
'

test_expect_success 'a job that was sent away from a node takes its next requeue as the first' '
	disk n1 size=4m &&
	new_workdir &&
	submit_script --stage-scratch=100M --stage-chdir=yes \
		--stage-checkpoint=state --stage-every=1s <<-\EOF &&
		echo "${SLURM_RESTART_COUNT-none} $(srun printenv SLURM_RESTART_COUNT) $(cat state)" \
			>>$STAGE_ORIGIN/runs
		[[ -e state ]] || { echo 1 >state; sleep 600; }
	EOF
	wait_until test -e state &&
	same "$(job_field ExcNodeList)" n1 &&
	requeue_onto n2 &&
	wait_job &&
	same "$(xargs <runs)" "none 1 1 1" &&
	same "$(job_field Restarts)" 2
'

test_expect_success 'a job that may not exclude a full node says so, and gives up after 5 tries' '
	disk n1 size=4m &&
	new_workdir &&
	touch "$SANDBOX/no-updates" &&
	test_when_finished "rm $SANDBOX/no-updates" &&
	submit_script --open-mode=append --stage-scratch=100M <<<true &&
	for try in 1 2 3 4 5; do
		wait_until is_pending $try &&
		scontrol update JobId="$JOB" StartTime=now+2 || return
	done &&
	wait_job &&
	job_ended FAILED 66:0 &&
	has_line "may come back to n1.* try 5 of 5" "$OUT" &&
	has_no_line "away from" "$OUT"
'

test_expect_success 'the health check passes where the first root is only absent' '
	use_config <<-EOF &&
		scratch: {roots: [/absent, "$CLUSTER/scr/%n"], state_dir: $CLUSTER/state-dir}
	EOF
	SLURMD_NODENAME=n1 stagehand usage --check=1M
'

test_expect_success 'a dead or full scratch disk drains no node' 'no_node_is_drained'

test_done
