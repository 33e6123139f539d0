#!/bin/bash
test_description='A save is a state that the program can restart from'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
install /dev/stdin "$CLUSTER/epilog" <<EOF
#!/bin/sh
while [ -e $SANDBOX/stuck.\$SLURM_JOB_ID ]; do /bin/sleep 0.1; done
EOF
cluster_start RequeueExit=85,90-92 "Epilog=$CLUSTER/epilog"

# start SBATCH_ARGUMENT... <SCRIPT: "saved FILE TEXT" waits in the script until the origin has that.
start() {
	submit_script -w n1 --stage-chdir=yes --stage-every=1s "$@" \
		<<<"saved() { until grep -qs \"\$2\" \$STAGE_ORIGIN/\$1; do sleep 0.1; done; }; $(cat)"
}
stop_job() { scancel "$JOB" && wait_job; }

test_expect_success 'a save notices a log that is rewritten, in its header or anywhere else' '
	new_nfs_workdir && before=$(counted bytes_written) &&
	start -D "$ON_NFS" --stage-checkpoint=state <<-\EOF && wait_job &&
		save() {
			echo $1 >t; mv t state; saved state $1
			cmp big $STAGE_ORIGIN/big && cmp small $STAGE_ORIGIN/small && echo equal
		}
		patch() { echo $3 | dd of=$1 bs=1 seek=$2 conv=notrunc status=none; }
		exec 3>big 4>small; head -c 8M /dev/urandom >&3; seq 1000 >&4; save 1
		echo frame >&3; patch big 8 2; : >small; echo shorter >>small; save 2
		echo frame >&3; patch big 5000000 x; save 3
	EOF
	cat "$OUT" && same "$(grep -c ^equal "$OUT")" 3 &&
	written=$(($(counted bytes_written) - before)) &&
	((written >= 8 << 20 && written < 17 << 20))
'

test_expect_success 'a change in the middle of a large file arrives by the end' '
	new_workdir &&
	start --stage-checkpoint=state <<-\EOF && wait_job &&
		save() { echo $1 >t; mv t state; saved state $1; }
		yes | head -c 70M >big; save 1
		echo more >>big; echo x | dd of=big bs=1 seek=50000001 conv=notrunc status=none; save 2
		cksum <big >sum
	EOF
	file_is sum "$(cksum <big)"
'

test_expect_success 'a checkpoint does not arrive without the log that it refers to' '
	new_workdir && write_file state <<<old && as_user mkdir -m 555 logs &&
	start --stage-checkpoint=state <<-\EOF &&
		chmod u+w logs; echo step >logs/log; chmod u-w logs
		echo new >t; mv t state; sleep 600
	EOF
	wait_for_line "a checkpoint was not saved" && file_is state old &&
	chmod u+w logs && wait_for_line new state && file_is logs/log step && stop_job
'

test_expect_success 'what a save brought goes when the job removes it, unless the job sent it too' '
	new_workdir && make_files input &&
	start --stage-in=input --stage-checkpoint=state <<-\EOF && wait_job &&
		mkdir d; echo x | tee d/temporary synced moved put input kept >state; saved state x
		stat -c %y kept >time
		rsync -a synced $STAGE_ORIGIN; mv moved $STAGE_ORIGIN; stagehand put put
		rm -r d synced put input
	EOF
	files_are . input state synced moved put kept time &&
	test ! -e d &&
	file_is time "$(stat -c %y kept)"
'

test_expect_success 'the files of one save are of one generation' '
	new_workdir && echo 0 | write_file a.cpt && echo 0 | write_file b.cpt &&
	start --stage-checkpoint="*.cpt" <<-\EOF && wait_job &&
		for i in 1 2 3; do
			echo $i >a.cpt; sleep 0.6; echo seen $(cat $STAGE_ORIGIN/?.cpt)
			echo $i >b.cpt; saved b.cpt $i; sleep 0.3
		done
	EOF
	same "$(grep ^seen "$OUT" | xargs)" "seen 0 0 seen 1 1 seen 2 2"
'

test_expect_success 'a new directory that was cut off is kept where the program does not look' '
	new_workdir && make_files out/ckpt-1/model &&
	start --stage-checkpoint=out <<-\EOF &&
		mkdir out/ckpt-2; echo whole >out/ckpt-2/state
		exec >out/ckpt-2/model; echo half; echo ready >&2; sleep 600
	EOF
	wait_for_line ^ready && stop_job &&
	files_are . out/ckpt-1/model "unfinished-$JOB"/out/ckpt-2/{state,model} &&
	has_line "stopped while writing" "$OUT"
'

test_expect_success 'rotation takes a staged checkpoint, but not one that someone has changed' '
	new_workdir && make_files 1.cpt 2.cpt &&
	start --stage-checkpoint="*.cpt" <<-\EOF && wait_job &&
		echo edited >$STAGE_ORIGIN/2.cpt; echo 3 >3.cpt; rm 1.cpt 2.cpt
	EOF
	files_are . 2.cpt 3.cpt && file_is 2.cpt edited
'

test_expect_success 'a marker that the job leaves in a cleared directory succeeds no checkpoint' '
	new_workdir &&
	start --stage-checkpoint=out <<-\EOF &&
		mkdir out; echo 1 >log; echo good >out/state; saved out/state good
		rm out/*; touch out/DONE
	EOF
	wait_job && files_are . out/state out/DONE log
'

test_expect_success 'a program that exits on SIGTERM has whole files, though its script is killed' '
	new_workdir && write_file state <<<old &&
	write_file train.py <<-\EOF &&
		import signal, sys, time
		signal.signal(signal.SIGTERM, lambda *_: sys.exit())
		with open("state", "w") as state:
		    state.write("newer\n")
		    time.sleep(0.5)
		    print("ready", flush=True)
		    time.sleep(600)
	EOF
	start --stage-checkpoint=state <<<"python3 train.py; echo done" &&
	wait_for_line ^ready && stop_job &&
	file_is state newer && file_is "previous-$JOB/state" old
'

test_expect_success 'saves go on after a SIGTERM that was only a warning' '
	new_workdir &&
	start --stage-checkpoint=state <<-\EOF &&
		trap "sleep 0.2; echo later >state" TERM; echo ready; while :; do sleep 0.1; done
	EOF
	wait_for_line ^ready && scancel --batch --signal=TERM "$JOB" && wait_for_line later state &&
	scancel --signal=KILL "$JOB" && wait_job
'

for ending in "echo ha;0" "echo a longer half;1"; do
	test_expect_success "a writer that crashes leaves the checkpoint before it ($ending)" '
		new_workdir &&
		start --stage-checkpoint=state <<-EOF && wait_job &&
			echo good >state; saved state good
			sh -c "exec >state; ${ending%;*}; kill -SEGV \\\$\\\$"
			saved state ha; exit ${ending#*;}
		EOF
		file_is "previous-$JOB/state" good &&
		has_line "the one before it is kept as $PWD/previous-$JOB/state" "$OUT"
	'
done

test_expect_success 'a writer that finds the disk full leaves the checkpoint before it' '
	mount -t tmpfs -o size=4m,mode=755 tmpfs "$CLUSTER/scr/n2" &&
	test_when_finished "umount -l $CLUSTER/scr/n2" &&
	new_workdir && write_file state <<<good &&
	start -w n2 --stage-checkpoint=state <<-\EOF && wait_job &&
		head -c 1M /dev/zero >$TMPDIR/x; yes >t; mv t state
		until grep -qs ^full $SLURM_STAGEHAND_WORKSPACE/disk; do sleep 0.1; done; rm $TMPDIR/x
	EOF
	file_is "previous-$JOB/state" good
'

test_expect_success 'a save that is killed while it lists its files leaves no part of the list' '
	new_workdir &&
	run_script --stage-chdir=yes --stage-checkpoint=state --stage-every=1h <<-EOF &&
		echo 1 >state; echo 1 >log
		for count in 1 2 3 4 5 6; do
			strace -f -qq -o \$TMPDIR/trace -E $NO_LEAK_CHECK -e trace=fchmod \\
				-e inject=fchmod:signal=KILL:when=\$count stagehand put
			ls -A \$STAGE_ORIGIN | grep -x "[.]stagehand-tmp-[0-9a-f]*" && break
		done
		rm state log
	EOF
	has_line "^[.]stagehand-tmp-" "$OUT" &&
	same "$(find . -regex "[.]/[.]stagehand-tmp-[0-9a-f]*")" ""
'

test_expect_success 'a job that ends well leaves no earlier generation' '
	new_workdir && write_file state <<<0 &&
	start --stage-checkpoint=state <<-\EOF && wait_job &&
		for i in 1 2; do echo $i >state; saved state $i; done; echo 3 >state
	EOF
	file_is state 3 &&
	same "$(ls -A | grep -v ^slurm-)" state
'

# The next three cases are the legs of one run. The script hides the name of its log.
test_expect_success 'a new submission gets the files that were saved with the checkpoint' '
	new_workdir && make_files unrelated &&
	write_script leg <<<"f=\$(echo gol | rev); echo \$1 >>\$f; ls >list; echo \$1 >a.cpt" &&
	run_job --stage-chdir=yes --stage-checkpoint=a.cpt leg 1 &&
	run_job --stage-chdir=yes --stage-checkpoint=a.cpt leg 2 &&
	has_line "2 files saved with the checkpoint" "$OUT" &&
	file_is log 1 2
'

test_expect_success 'the files saved with a checkpoint come along when another pattern names it' '
	run_job --stage-chdir=yes --stage-checkpoint="*.cpt" leg 3 &&
	file_is log 1 2 3 &&
	file_is list a.cpt list log &&
	files_are . a.cpt leg list log unrelated
'

test_expect_success 'a job starts afresh once its checkpoint has been removed' '
	rm a.cpt &&
	run_job --stage-chdir=yes --stage-checkpoint=a.cpt leg 4 &&
	file_is log 4
'

test_expect_success 'a job that RequeueExit requeues gets its files back' '
	new_workdir &&
	start <<<"f=\$(echo etats | rev); echo x >>\$f; [ \$(wc -l <\$f) = 2 ] || exit 91" &&
	wait_until eval "[[ \$(job_field Restarts) == 1 ]]" &&
	scontrol update JobId="$JOB" StartTime=now+2 && wait_job &&
	job_ended COMPLETED 0:0 && files_are . state && file_is state x x
'

test_expect_success "a job ignores the list of files that an earlier job with its id left" '
	new_workdir && make_files other && write_file state <<<old &&
	start --hold --stage-checkpoint=state <<<"echo new >state; ls >list" &&
	printf "1;restarts=3\n1;name=other;path=$PWD/other\n" | write_file ".stagehand-$JOB" &&
	scontrol release "$JOB" && wait_job &&
	files_are . other state list && file_is state new && file_is list list state
'

test_expect_success "a lost node's late delivery adds nothing to the files of a later job" '
	new_workdir &&
	write_script leg <<<"f=\$(echo gol | rev); echo \$1 >>\$f; echo \$1 >t; mv t state" &&
	run_job --stage-chdir=yes --stage-checkpoint=state leg 1 &&
	start --stage-every=1h --stage-checkpoint=state <<<"./leg lost; echo ready \$PPID; sleep 600" &&
	wait_for_line ^ready && lost=$JOB &&
	rm -r "$CLUSTER/run/stagehand/$JOB".* && kill -KILL "$(sed -n "s/^ready //p" "$OUT")" &&
	wait_job &&
	run_job -w n2 --stage-chdir=yes --stage-checkpoint=state leg 2 && gc_on n1 &&
	file_is log 1 2 && file_is state 2 && file_is "log.$lost.n1" 1 lost
'

test_expect_success 'a job that a script submits and waits for finds what that script wrote' '
	new_workdir &&
	start <<-\EOF && wait_job &&
		echo made >note; sbatch --wait -w n2 -o child --stage-in=note --wrap "cat note"
	EOF
	has_line ^made child && has_no_line waiting child && files_are . note child
'

# end_slowly SBATCH_ARGUMENT...: the job $first then cannot return its results, until let_end.
end_slowly() {
	add_config "transfer: {chain_wait: 1s}" &&
		submit_script -w n1 -J chain "$@" <<<"echo ready; sleep 600" &&
		wait_for_line ^ready && first=$JOB &&
		wait_until compgen -G "$SANDBOX/home/alice/.stagehand/held/$JOB.*" &&
		exec {lock}<"$(echo "$CLUSTER/scr/n1/.stagehand/$JOB".*/work/lock)" && flock "$lock" &&
		scancel "$JOB"
}
let_end() { exec {lock}<&- && wait_job "$first"; }

test_expect_success 'after chain_wait a job fails, and does not start from older files' '
	new_workdir && end_slowly --stage-chdir=yes &&
	run_job -w n2 -J chain -d singleton --stage-chdir=yes --wrap "echo started" &&
	job_ended FAILED 66:0 && has_no_line ^started "$OUT" &&
	has_line "job $first is still returning its results; waiting" "$OUT" &&
	has_line "error: job $first has not returned .*transfer.chain_wait" "$OUT"
'

test_expect_success 'a job with no dependency does not wait for a namesake that is ending' '
	run_job -w n2 -J chain --stage-chdir=yes --wrap true &&
	job_ended COMPLETED 0:0 && has_no_line waiting "$OUT" &&
	same "$(squeue -h -j "$first" -o %T)" COMPLETING &&
	let_end
'

test_expect_success 'after chain_wait a job with --stage does not run in the real directory' '
	new_workdir && end_slowly --stage &&
	run_job -w n2 --stage --wrap "echo started" &&
	job_ended FAILED 66:0 && has_no_line ^started "$OUT" &&
	has_line "error: job $first has not returned .*transfer.chain_wait" "$OUT" &&
	let_end
'

test_expect_success 'a job whose --stage falls back to the real directory waits for a copy too' '
	new_workdir && end_slowly --stage &&
	run_job -w n2 --stage --wrap "git --version; echo started" &&
	has_line "runs unstaged: .*git" "$OUT" &&
	job_ended FAILED 66:0 && has_no_line ^started "$OUT" &&
	let_end
'

test_expect_success 'after chain_wait a job starts if the namesake that is ending was not staged' '
	new_workdir && add_config "transfer: {chain_wait: 1s}" &&
	submit -w n1 -J chain --wrap "echo ready; sleep 600" && wait_for_line ^ready &&
	touch "$SANDBOX/stuck.$JOB" && test_when_finished "rm $SANDBOX/stuck.$JOB" && scancel "$JOB" &&
	run_job -w n2 -J chain -d singleton --stage-chdir=yes --wrap true &&
	job_ended COMPLETED 0:0 && has_line "shows no sign of staged results" "$OUT"
'

follow_chain() { run_job -J chain -d singleton --stage-in=state --wrap "cat state"; }

test_expect_success "a job does not start while its predecessor's results are held" '
	new_workdir && write_file state <<<old &&
	run_job -J chain --stage-in=state --wrap "echo new >state; chmod u-w \$STAGE_ORIGIN" &&
	job_ended FAILED 74:0 && first=$JOB && chmod u+w . &&
	follow_chain && job_ended FAILED 66:0 &&
	has_line "error: results of job $first are held .*stagehand recover $first" "$OUT" &&
	as_user stagehand recover "$first" && gc_on n1 n2 &&
	follow_chain && job_ended COMPLETED 0:0 && has_line ^new "$OUT"
'

notes=$SANDBOX/home/alice/.stagehand/held
# hold_state SBATCH_ARGUMENT...: the job $first cannot return "state", but its origin is writable.
hold_state() {
	new_workdir && write_file in/state <<<old &&
		run_job -w n1 -J chain --stage-in=in --stage-chdir=yes "$@" \
			--wrap "echo new >in/state; chmod u-w \$STAGE_ORIGIN/in" &&
		job_ended FAILED 74:0 && first=$JOB
}
read_state() { run_job -J chain -d singleton --stage-in=in --wrap "cat in/state"; }
is_refused() {
	read_state && job_ended FAILED 66:0 &&
		has_line "error: results of job $first are held on n1" "$OUT"
}

test_expect_success 'held results stop a successor though the home takes no note' '
	chmod u-w "$notes" && test_when_finished "chmod u+w $notes" &&
	hold_state && is_refused &&
	run_job -J other -d singleton --stage-in=in --wrap true && job_ended COMPLETED 0:0 &&
	chmod u+w in && as_user stagehand recover "$first" --node n1 && gc_on n1 &&
	read_state && has_line ^new "$OUT" &&
	same "$(ls -A | grep -v ^slurm-)" in
'

test_expect_success 'held results stop a job whose --dependency names their job' '
	hold_state &&
	run_job -d "afterany:$first" --stage-in=in --wrap true && job_ended FAILED 66:0 &&
	has_line "error: results of job $first are held .* delete $notes/$first\." "$OUT" &&
	chmod u+w in && gc_on n1
'

for mode in u+w u-w; do
	test_expect_success "held results stop a child in another directory (notes $mode)" '
		new_workdir && write_file in/state <<<old && as_user mkdir next &&
		chmod $mode "$notes" && test_when_finished "chmod u+w $notes" &&
		run_job -w n1 --stage-in=in --stage-chdir=yes --wrap "echo new >in/state
			cd \$STAGE_ORIGIN/next; chmod u-w ../in
			sbatch -d afterany:\$SLURM_JOB_ID -o child --stage-in=../in/state --wrap true" &&
		wait_for_line "error: results of job $JOB are held" next/child &&
		chmod u+w in && gc_on n1
	'
done

test_expect_success 'held results stop a successor after gc has written their note' '
	chmod u-w "$notes" && hold_state -o /dev/null && chmod u+w "$notes" &&
	gc_on n1 && same "$(ls -A)" in && is_refused &&
	chmod u+w in && gc_on n1 && read_state && has_line ^new "$OUT"
'

test_expect_success 'held results stop a successor when neither home nor origin takes a new file' '
	new_workdir && write_file in/state <<<old &&
	run_job -w n1 -J chain --stage-in=in --stage-chdir=yes --wrap "echo new >in/state
		until ls $notes/\$SLURM_JOB_ID.*; do sleep 0.1; done
		chmod u-w $notes \$STAGE_ORIGIN \$STAGE_ORIGIN/in" &&
	first=$JOB && chmod u+w "$notes" . && is_refused &&
	chmod u+w in && gc_on n1
'

test_expect_success 'a successor starts once only files that no pattern names are still held' '
	new_workdir && write_file in/state <<<old &&
	run_job -w n1 -J chain --stage-in=in --stage-chdir=yes --stage-out=in/state,typo \
		--wrap "echo new | tee extra >in/state; chmod u-w \$STAGE_ORIGIN/in" &&
	first=$JOB && is_refused &&
	chmod u+w in && gc_on n1 && test -s "$CLUSTER/scr/n1/.stagehand/$first".*/held/extra &&
	read_state && job_ended COMPLETED 0:0 && has_line ^new "$OUT" &&
	as_user stagehand recover "$first" && gc_on n1
'

test_expect_success 'a checkpoint that has become smaller is saved, though it never rests' '
	new_workdir && write_file state <<<"a long old state" &&
	submit_script --stage-chdir=yes --stage-checkpoint=state --stage-every=1s \
		<<<"while sleep 0.3; do echo new >t; mv t state; done" &&
	wait_for_line ^new state && scancel "$JOB" && wait_job
'

test_expect_success 'no scratch is left and no node is drained' '
	scratch_is_removed && no_node_is_drained
'

test_done
