#!/bin/bash
test_description='An upgrade from a release, under running, queued, held and cached work; ./dev upgrade runs this'
. "$(dirname "$0")/sharness.d/setup.bash"

RELEASED=${STAGEHAND_RELEASED:?run ./dev upgrade}
cluster_start
uninstall_stagehand
install "$RELEASED/stagehand" "$CLUSTER/bin" && install "$RELEASED/stagehand.so" "$CLUSTER/lib/slurm"
[[ ! -e $RELEASED/stagehand-root ]] || { install "$RELEASED/stagehand-root" "$CLUSTER/libexec" && test_set_prereq FORMAT_2; }

restart_nodes() {
	local node pid
	for node in n1 n2; do
		pid=$(<"$CLUSTER/run/slurmd-$node.pid") && kill "$pid" && wait_until test ! -e "/proc/$pid" && slurmd -N $node || return
	done
}
pause='echo ready; until [ -e $STAGE_ORIGIN/../go ]; do sleep 0.1; done'
declare -A jobs
# start NAME SBATCH_OPTION... <SCRIPT: in a directory of that name.
start() { make_files "$1"/{in,db/f} && cd "$1" && submit_script "${@:2}" && jobs[$1]=$JOB && cd ..; }
ended() { JOB=${jobs[$1]} && wait_job && cat "$1"/slurm-*.out && job_ended "${@:2}"; }

test_expect_success 'the release has work of each kind' '
	restart_nodes && new_workdir && ! cmp -s "$STAGEHAND_BUILD/stagehand" "$CLUSTER/bin/stagehand" &&
	start cached -w n1 --stage-in=db::cache <<<"readlink db >first" && ended cached COMPLETED &&
	as_user mkdir -p held/out && chmod 555 held/out &&
	start held -w n1 --stage-chdir=yes <<<"mkdir -p out; echo precious >out/result" && ended held FAILED 74:0 &&
	start running -w n1 --stage-in=in <<<"echo 1 >before; $pause; echo 2 >after; echo more >>in" &&
	start stepping -w n1 --stage-in=in <<<"$pause; srun cp in copy; stagehand put copy; cp \$STAGE_ORIGIN/copy seen" &&
	start killed -w n2 --stage-in=in <<<"echo 1 >result; $pause; scancel -s KILL --full \$SLURM_JOB_ID; sleep 60" &&
	start requeued -w n2 --stage-chdir=yes --stage-checkpoint=state --stage-every=1s <<<"[ ! -e state ] || { cp state resumed; exit; }; echo 1 >state; echo ready; sleep 600" &&
	start queued --hold --stage-in=in --stage-out=result <<<"pwd >result" &&
	for name in running stepping killed requeued; do wait_for_line ^ready $name/slurm-${jobs[$name]}.out || return; done &&
	wait_until test -e requeued/state
'

test_expect_success FORMAT_2 'and the held results of a job whose nodes shared a directory' '
	echo "transfer: {gather: 100K}" >>"$CLUSTER/stagehand.yaml" && as_user mkdir -p nodes/out && chmod 555 nodes/out &&
	start nodes -N2 --stage-chdir=yes <<<"srun sh -c \"seq 99999 >out/large\\\$SLURM_PROCID; echo r >out/small\\\$SLURM_PROCID\"" &&
	ended nodes FAILED 74:0 && test -L "$CLUSTER"/scr/n1/.stagehand/"$JOB".*/held/out/large1 &&
	start spread --hold -N2 --stage-in=in <<<"rm -rf ./*"
'

test_expect_success 'the upgrade replaces the files, and restarts slurmd' '
	install_stagehand && restart_nodes && gc_on n1 n2 && as_user touch go
'

test_expect_success 'a running job returns its results' '
	ended running COMPLETED 0:0 && files_are running in db/f before after && file_is running/in running/in more
'

test_expect_success 'one can start a step, and call put' '
	ended stepping COMPLETED 0:0 && file_is stepping/seen stepping/in
'

test_expect_success 'the new epilog returns the results of one that is killed' '
	JOB=${jobs[killed]} && wait_job && file_is killed/result 1
'

test_expect_success 'one that is requeued goes on from its checkpoint' '
	JOB=${jobs[requeued]} && requeue_onto n1 && ended requeued COMPLETED 0:0 && file_is requeued/resumed 1
'

test_expect_success 'a queued job is staged by its plan' '
	scontrol release "${jobs[queued]}" && ended queued COMPLETED 0:0 && came_from_scratch queued/result
'

test_expect_success 'held results can be recovered' '
	chmod 755 held/out && as_user stagehand recover "${jobs[held]}" && file_is held/out/result precious
'

test_expect_success FORMAT_2 'so can those of several nodes, with files in place of links' '
	chmod 755 nodes/out && as_user stagehand recover "${jobs[nodes]}" && files_are nodes/out {large,small}{0,1} &&
	test ! -L nodes/out/large1 && seq 99999 | cmp - nodes/out/large1
'

test_expect_success FORMAT_2 'a queued job on several nodes that has not chosen fails before its script starts' '
	scontrol release "${jobs[spread]}" && ended spread FAILED 66:0 && files_are spread in db/f
'

test_expect_success 'the cached input is used again' '
	cd cached && run_job -w n1 --stage-in=db::cache --wrap "readlink db >second" &&
	has_line "came from the node.s cache" "$OUT" && cmp first second
'

test_expect_success 'no scratch is left and no node is drained' 'gc_on n1 n2 && scratch_is_removed && no_node_is_drained'

test_done
