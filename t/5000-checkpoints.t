#!/bin/bash
test_description='Checkpoints'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

# start SBATCH_ARGUMENT... <SCRIPT: the script says "ready" when the test may go on.
start() {
	submit_script --stage-chdir=yes --stage-checkpoint='*.cpt,states' "$@" && wait_for_line ^ready
}
holds() { [[ $(cat "$1" 2>/dev/null) == "$2" ]]; }

test_expect_success 'a running job saves the checkpoints that it has changed' '
	new_workdir &&
	write_file a.cpt <<<0 &&
	start --stage-every=1s <<-\EOF &&
		echo log >log
		echo $(($(<a.cpt) + 1)) >a.cpt
		mkdir -p states/1 && echo deep >states/1/weights
		echo ready; sleep infinity
	EOF
	wait_until holds a.cpt 1 &&
	wait_until holds states/1/weights deep &&
	file_is log log &&
	scancel "$JOB" && wait_job &&
	files_are . a.cpt states/1/weights log
'

test_expect_success 'a checkpoint that is being written is not saved until it is whole' '
	new_workdir &&
	write_file a.cpt <<<old &&
	start --stage-every=1s <<-\EOF &&
		exec 3>a.cpt; echo first half >&3
		echo 1 >marker.cpt; echo ready
		until [[ -e $STAGE_ORIGIN/go ]]; do sleep 0.1; done
		echo second half >&3; exec 3>&-
		sleep infinity
	EOF
	wait_until holds marker.cpt 1 &&
	file_is a.cpt old &&
	touch go &&
	wait_until grep -q second a.cpt &&
	scancel "$JOB"
'

test_expect_success \
	'a checkpoint is cut off though the supervisor gets the signal well after its writer' '
	new_workdir && write_file a.cpt <<<good &&
	start -w n1 <<-\EOF &&
		(echo torn; echo "ready $PPID $BASHPID" >&2; exec sleep infinity) >a.cpt &
		sleep infinity
	EOF
	read -r _ supervisor writer < <(grep ^ready "$OUT") &&
	kill -CONT "$supervisor" && kill -TERM "$writer" &&
	sleep 0.4 && kill -TERM "$supervisor" &&
	wait_job &&
	file_is a.cpt good && file_is "a.cpt.$JOB.n1" torn
'

test_expect_success 'a checkpoint is cut off though its script exits with 0 before the signal' '
	new_workdir && write_file a.cpt <<<good &&
	start -w n1 <<-\EOF &&
		(echo torn; echo "ready $PPID $BASHPID" >&2; exec sleep infinity) >a.cpt &
		wait
	EOF
	read -r _ supervisor writer < <(grep ^ready "$OUT") &&
	kill -CONT "$supervisor" && kill -TERM "$writer" &&
	sleep 0.4 && test_might_fail kill -TERM "$supervisor" &&
	wait_job &&
	file_is a.cpt good && file_is "a.cpt.$JOB.n1" torn
'

for ending in : 'trap "" TERM' 'trap "exit 0" TERM'; do
	test_expect_success "a checkpoint that is cut off lands beside the last good one ($ending)" '
		new_workdir &&
		write_file a.cpt <<<good &&
		start -w n1 <<-EOF &&
			$ending
			echo whole >b.cpt
			(echo torn; sleep 0.5; echo ready >&2; sleep infinity) >a.cpt &
			wait
		EOF
		scancel "$JOB" && wait_job &&
		file_is a.cpt good &&
		file_is "a.cpt.$JOB.n1" torn &&
		file_is b.cpt whole &&
		has_line "checkpoint a.cpt is saved as .*stopped while writing" "$OUT"
	'
done

test_expect_success 'a checkpoint that is written in answer to SIGTERM is kept' '
	new_workdir &&
	write_file a.cpt <<<old &&
	start <<-\EOF &&
		trap "echo saved >a.cpt; exit 1" TERM
		echo ready; sleep infinity & wait
	EOF
	scancel "$JOB" && wait_job &&
	file_is a.cpt saved
'

test_expect_success 'a requeued job gets back all that it delivered, on any node' '
	new_workdir &&
	start -w n1 --open-mode=append <<-\EOF &&
		echo "run $SLURMD_NODENAME" >>log
		srun sh -c "echo x >>a.cpt"
		[[ $SLURM_RESTART_COUNT ]] || { echo ready; sleep infinity; }
	EOF
	requeue_onto n2 &&
	wait_job &&
	file_is log "run n1" "run n2" &&
	file_is a.cpt x x &&
	files_are . log a.cpt &&
	same "$(grep -c "^stagehand: staged" "$OUT")" 2
'

test_expect_success 'an older run does not replace the checkpoint of a newer one' '
	new_workdir &&
	write_file a.cpt <<<newer &&
	start -w n1 <<-\EOF &&
		echo older >a.cpt
		echo ready; sleep infinity
	EOF
	write_file ".stagehand-$JOB" <<<"1;restarts=1" &&
	scancel "$JOB" && wait_job &&
	file_is a.cpt newer &&
	file_is "a.cpt.$JOB.n1" older
'

test_expect_success 'each node of a batch job saves its checkpoints' '
	new_workdir &&
	start -N2 --stage-chdir=each --stage-every=1s <<-\EOF &&
		echo ready
		srun sh -c "echo here >\$SLURMD_NODENAME.cpt; sleep infinity"
	EOF
	wait_until holds n1.cpt here &&
	wait_until holds n2.cpt here &&
	scancel "$JOB" && wait_job &&
	files_are . n1.cpt n2.cpt
'

test_expect_success 'a failed save is told once, and the job goes on' '
	new_workdir &&
	as_user mkdir -m 555 states &&
	start --stage-every=1s <<-\EOF &&
		chmod u+w states; echo 1 >states/a; chmod u-w states
		echo ready; sleep infinity
	EOF
	wait_for_line "warning: a checkpoint was not saved" &&
	rounds() { grep -c "failures=[1-9]" "$CLUSTER"/scr/n?/.stagehand/"$JOB".*/work/transfers; } &&
	wait_until eval "((\$(rounds) >= 3))" &&
	chmod u+w states &&
	wait_until holds states/a 1 &&
	scancel "$JOB" && wait_job &&
	same "$(grep -c warning "$OUT")" 1
'

test_expect_success 'checkpoints in a closed directory are held until the epilog opens it' '
	new_workdir &&
	run_job --stage-checkpoint="closed/*.cpt" \
		--wrap "cd \$STAGE_DIR; mkdir closed; echo precious >closed/a.cpt; chmod 0 closed" &&
	job_ended FAILED 74:0 && has_line "held on" "$OUT" &&
	has_line "all results have now been delivered" "$OUT" && file_is closed/a.cpt* precious
'

test_expect_success 'no scratch is left and no node is drained' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
