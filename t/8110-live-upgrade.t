#!/bin/bash
# ./dev upgrade runs this.
test_description='An upgrade from a release, under running, queued, held and cached work'
. "$(dirname "$0")/sharness.d/setup.bash"

RELEASED=${STAGEHAND_RELEASED:?run ./dev upgrade}
cluster_start
uninstall_stagehand
install "$RELEASED/stagehand" "$CLUSTER/bin"
install "$RELEASED/stagehand.so" "$CLUSTER/lib/slurm"
if [[ -e $RELEASED/stagehand-root ]]; then
	install "$RELEASED/stagehand-root" "$CLUSTER/libexec" && test_set_prereq FORMAT_2
fi

restart_nodes() {
	local node pid
	for node in n1 n2; do
		pid=$(<"$CLUSTER/run/slurmd-$node.pid") && kill "$pid" &&
			wait_until test ! -e "/proc/$pid" && slurmd -N $node || return
	done
}
pause='echo ready; until [ -e $STAGE_ORIGIN/../go ]; do sleep 0.1; done'
declare -A jobs
# start NAME SBATCH_OPTION... <SCRIPT: in a directory of that name.
start() {
	make_files "$1"/{in,db/f} && cd "$1" && submit_script "${@:2}" && jobs[$1]=$JOB && cd ..
}
ended() { JOB=${jobs[$1]} && wait_job && cat "$1"/slurm-*.out && job_ended "${@:2}"; }
ready() { wait_for_line ^ready "$1/slurm-${jobs[$1]}.out"; }
was_in_place() { has_line "^stagehand: staged .* in place" "$1/slurm-${jobs[$1]}.out"; }
stop='echo ready; until [ -e $STAGE_ORIGIN/../end.$SLURM_JOB_ID ]; do sleep 0.1; done'
# hold NAME DIRECTORY...: lets a job at $stop end while it cannot write in them.
hold() {
	ready "$1" && chown root "${@:2}" && touch "end.${jobs[$1]}" &&
		ended "$1" FAILED 74:0 && has_line "are held" "$1"/slurm-*.out
}
# recover NAME DIRECTORY...
recover() { chown alice "${@:2}" && as_user stagehand recover "${jobs[$1]}"; }

test_expect_success 'the nodes run the old release, which differs from this build' '
	restart_nodes && new_workdir &&
	test_expect_code 1 cmp -s "$STAGEHAND_BUILD/stagehand" "$CLUSTER/bin/stagehand"
'

test_expect_success 'the old release caches an input' '
	start cached -w n1 --stage-in=db::cache <<<"readlink db >first" && ended cached COMPLETED
'

test_expect_success 'the old release holds a result' '
	as_user mkdir -p held/out && chmod 555 held/out &&
	start held -w n1 --stage-chdir=yes <<<"mkdir -p out; echo precious >out/result" &&
	ended held FAILED 74:0
'

test_expect_success 'the old release has running jobs and a queued one' '
	start running -w n1 --stage-in=in <<<"echo 1 >before; $pause; echo 2 >after; echo more >>in" &&
	start stepping -w n1 --stage-in=in \
		<<<"$pause; srun cp in copy; stagehand put copy; cp \$STAGE_ORIGIN/copy seen" &&
	start killed -w n2 --stage-in=in \
		<<<"echo 1 >result; $pause; scancel -s KILL --full \$SLURM_JOB_ID; sleep 60" &&
	start requeued -w n2 --stage-chdir=yes --stage-checkpoint=state --stage-every=1s \
		<<<"[ ! -e state ] || { cp state resumed; exit; }; echo 1 >state; echo ready; sleep 600" &&
	start queued --hold --stage-in=in --stage-out=result <<<"pwd >result" &&
	for name in running stepping killed requeued; do ready $name || return; done &&
	wait_until test -e requeued/state
'

test_expect_success FORMAT_2 'the old release holds the results of a job on several nodes' '
	echo "transfer: {gather: 100K}" >>"$CLUSTER/stagehand.yaml" &&
	as_user mkdir -p nodes/out && chmod 555 nodes/out &&
	start nodes -N2 --stage-chdir=yes <<-\EOF &&
		srun sh -c "seq 99999 >out/large\$SLURM_PROCID; echo r >out/small\$SLURM_PROCID"
	EOF
	ended nodes FAILED 74:0 && test -L "$CLUSTER"/scr/n1/.stagehand/"$JOB".*/held/out/large1 &&
	start spread --hold -N2 --stage-in=in <<<"rm -rf ./*"
'

test_expect_success FORMAT_2 'the old release saves a running job with --stage' '
	make_files saved/{gone,old,dir/a,log} &&
	start saved -w n1 --stage --stage-every=1s <<-EOF &&
		echo 1 >>log; echo early >early; echo brief >brief; $pause
		mv old new; mv dir moved; mv early later; rm gone brief; echo 2 >>log
		srun sh -c "cat moved/a later >seen; echo 3 >>log; rm in"; echo 4 >>log
	EOF
	ready saved && was_in_place saved &&
	wait_until test -e saved/early -a -e saved/brief && wait_for_line ^1 saved/log
'

test_expect_success FORMAT_2 'the old release holds the deletions and renames of a --stage job' '
	make_files copy/{gone,old,dir/a,theirs,edited,a,b} &&
	start copy -w n1 --stage --stage-exclude=db <<-EOF &&
		echo brief >brief; stagehand put; echo direct >db/direct
		rm gone brief theirs; mv old new; mv dir moved; echo changed >edited
		mv a c; mv b a; mv c b; $stop
	EOF
	hold copy copy copy/dir && was_in_place copy &&
	file_is copy/gone copy/gone && file_is copy/brief brief
'

test_expect_success FORMAT_2 'the old release holds the changes to an environment' '
	as_user /usr/bin/python3 -m venv --without-pip venv &&
	site=$(echo "$PWD"/venv/lib/python3*/site-packages) &&
	make_files "$site"/{kept/f,removed/f,upgraded/old,single.py,edited.py} &&
	as_user cp -a venv wanted-venv &&
	changes="rm -r removed upgraded single.py; mkdir upgraded added" &&
	changes+="; echo 2 >upgraded/new; echo 1 >added/f; echo 2 >edited.py" &&
	(cd wanted-venv/lib/python3*/site-packages && as_user sh -ec "$changes") &&
	start environment -w n1 --stage-env="$PWD/venv" <<<"cd $site; $changes; $stop" &&
	hold environment "$site" "$site"/{removed,upgraded} && was_in_place environment &&
	test -e "$site/single.py"
'

for option in --stage-in=rows --stage; do
	test_expect_success FORMAT_2 "the old release holds a $option job that has appended" '
		name=append${option%=*} && make_files $name/{rows,out/f} &&
		start $name -w n1 $option <<<"echo job >>rows; mkdir -p out; echo r >out/result; $stop" &&
		ready $name && echo before >>$name/rows && hold $name $name/out &&
		file_is $name/rows $name/rows before job
	'
done

for option in --stage-chdir=yes --stage; do
	test_expect_success FORMAT_2 "the old release saves the checkpoint of a job with $option" '
		name=checkpoint${option%=*} &&
		start $name -w n2 $option --stage-checkpoint=state --stage-every=1s <<-EOF &&
			echo 1 >log; echo brief >brief; echo whole >next; mv next state; $pause
			exec 3>state; echo torn >&3; echo 2 >>log; echo r >result; rm brief
			scancel -s KILL --full \$SLURM_JOB_ID; sleep 60
		EOF
		ready $name && wait_until test -e $name/state -a -e $name/brief &&
		{ [[ $option != --stage ]] || was_in_place $name; }
	'
done

test_expect_success 'the upgrade replaces the files, and restarts slurmd' '
	install_stagehand && restart_nodes && gc_on n1 n2 && as_user touch go
'

test_expect_success 'a job that ran through the upgrade returns its results' '
	ended running COMPLETED 0:0 &&
	files_are running in db/f before after && file_is running/in running/in more
'

test_expect_success 'a job that ran through the upgrade can start a step, and call put' '
	ended stepping COMPLETED 0:0 && file_is stepping/seen stepping/in
'

test_expect_success 'the new epilog returns the results of an old job that is killed' '
	JOB=${jobs[killed]} && wait_job && file_is killed/result 1
'

test_expect_success 'a job that is requeued after the upgrade goes on from its checkpoint' '
	JOB=${jobs[requeued]} && requeue_onto n1 &&
	ended requeued COMPLETED 0:0 && file_is requeued/resumed 1
'

test_expect_success 'a job that was queued before the upgrade is staged by its plan' '
	scontrol release "${jobs[queued]}" &&
	ended queued COMPLETED 0:0 && came_from_scratch queued/result
'

test_expect_success 'results that the old release held can be recovered' '
	chmod 755 held/out && as_user stagehand recover "${jobs[held]}" &&
	file_is held/out/result precious
'

test_expect_success FORMAT_2 'held results of several nodes are recovered as files, not links' '
	chmod 755 nodes/out && as_user stagehand recover "${jobs[nodes]}" &&
	files_are nodes/out {large,small}{0,1} &&
	test ! -L nodes/out/large1 && seq 99999 | cmp - nodes/out/large1
'

test_expect_success FORMAT_2 \
	'an old job on several nodes that must now choose how to stage fails before its script' '
	scontrol release "${jobs[spread]}" && ended spread FAILED 66:0 && files_are spread in db/f
'

test_expect_success FORMAT_2 'a job with --stage goes on changing its files after the upgrade' '
	ended saved COMPLETED 0:0 &&
	files_are saved db/f log new moved/a later seen && test ! -e saved/dir &&
	file_is saved/log saved/log 1 2 3 4 && file_is saved/seen saved/dir/a early &&
	file_is saved/new saved/old
'

test_expect_success FORMAT_2 \
	"recover repeats the deletions and renames of a held job, and spares the user's changes" '
	echo mine | tee copy/{theirs,in} && { recover copy copy copy/dir || test $? = 74; } &&
	files_are copy in db/{f,direct} new moved/a theirs edited a b && test ! -e copy/dir &&
	file_is copy/theirs mine && file_is copy/in mine &&
	file_is copy/edited changed && file_is copy/new copy/old &&
	file_is copy/a copy/b && file_is copy/b copy/a && file_is copy/db/direct direct
'

test_expect_success FORMAT_2 'a held environment is recovered with its installs and removals' '
	recover environment "$site" "$site"/{removed,upgraded} && same_tree wanted-venv venv
'

for option in --stage-in=rows --stage; do
	test_expect_success FORMAT_2 "the line of the held job with $option does not arrive twice" '
		name=append${option%=*} && echo after >>$name/rows && recover $name $name/out &&
		file_is $name/rows $name/rows before job after &&
		files_are $name in db/f rows out/{f,result}
	'
done

for option in --stage-chdir=yes --stage; do
	test_expect_success FORMAT_2 \
		"an old job with $option that is killed keeps its checkpoint, and returns the rest" '
		name=checkpoint${option%=*} && JOB=${jobs[$name]} && wait_job && cat $name/slurm-*.out &&
		file_is $name/state whole && file_is $name/state.$JOB.n2 torn &&
		file_is $name/log 1 2 &&
		files_are $name in db/f log result state state.$JOB.n2
	'
done

test_expect_success 'an input that the old release cached is used again' '
	cd cached && run_job -w n1 --stage-in=db::cache --wrap "readlink db >second" &&
	has_line "came from the node.s cache" "$OUT" && cmp first second
'

test_expect_success 'no scratch is left and no node is drained' '
	gc_on n1 n2 && scratch_is_removed && no_node_is_drained
'

test_done
