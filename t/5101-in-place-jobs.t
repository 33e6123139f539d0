#!/bin/bash
test_description='--stage with steps, saves, a second writer and faults'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

new_project() { new_workdir && make_files run/in && cd run || return; }
was_staged() { has_line "^stagehand: staged .* of $PWD in place" "${1:-$OUT}"; }
pause='echo ready; until [ -e ../go ]; do sleep 0.1; done'
go_on() { make_files ../go && wait_job && cat "$OUT" >&2; }
use_root() { use_config <<<"scratch: {roots: [\"$1\"], state_dir: $CLUSTER/state-dir}"; }
# runs_unstaged REASON SBATCH_ARGUMENT...: $SCRIPT has no copy, and one line says why.
runs_unstaged() {
	local said=$SANDBOX/home/alice/said
	run_script -o "$said" "${@:2}" <<<"$SCRIPT; grep -c /copy /proc/self/mountinfo; true" &&
		job_ended COMPLETED 0:0 &&
		has_line "^stagehand: the job runs unstaged: .*$1" "$said" &&
		same "$(grep -v "the job used" "$said" | grep -c ^stagehand:)" 1 &&
		has_line ^0 "$said"
}
SCRIPT=true

test_expect_success 'steps can use directories, programs and output files that only the copy has' '
	new_project &&
	run_script --stage -n2 -N1 <<-\EOF &&
		set -e; mkdir a b; cp /bin/pwd a/here
		cd a; srun -n1 here >where; srun -n1 ./here >>where; cd ..
		srun -o b/task.%t printenv SLURM_PROCID; cat b/task.* >both; rm b/task.0
	EOF
	job_ended COMPLETED 0:0 && was_staged && has_no_line "error|chdir" "$OUT" &&
	file_is a/where "$PWD/a" "$PWD/a" &&
	file_is both 0 1 &&
	files_are . in a/{here,where} b/task.1 both
'

test_expect_success 'the tasks of srun --stage share one copy' '
	new_project &&
	srun --stage -N1 -n2 sh -c "touch t\$SLURM_PROCID
		until [ -e t0 -a -e t1 ]; do sleep 0.1; done; rm -f in" 2>../said &&
	was_staged ../said && files_are . t0 t1
'

test_expect_success 'srun --stage --pty works in a copy' '
	new_project &&
	as_user script -qec "srun --stage --pty sh -c \"grep -c /copy /proc/self/mountinfo >pty\"" \
		/dev/null </dev/null &&
	file_is pty 1
'

test_expect_success 'the shell of a salloc and its steps see what the other wrote' '
	new_project &&
	salloc --stage -N1 sh -ec "srun sh -c \"echo 1 >a; touch gone\"; cat a >b; rm gone in
		srun sh -c \"cat b >c; ls >list; touch out\"; mv out final" 2>../said &&
	was_staged ../said && file_is c 1 && file_is list a b c list &&
	JOB=$(grep -oP "Granted job allocation \K[0-9]+" ../said) && wait_job &&
	files_are . a b c list final
'

test_expect_success 'a staged job sees what a job that it waited for has written and removed' '
	new_project && make_files old &&
	run_script --stage -w n1 <<-\EOF &&
		echo 1 >mine
		sbatch --wait -w n2 -o /dev/null --wrap "mkdir d; cp mine d/f; echo 2 >mine; rm old"
		cat d/f mine >seen; ls old
	EOF
	job_ended FAILED 2:0 && was_staged && file_is seen 1 2 && files_are . in mine d/f seen
'

test_expect_success 'a job fails and both versions are kept if another also rewrote its file' '
	new_project && submit_script --stage <<<"echo job >in; $pause" && wait_for_line ^ready &&
	write_file in <<<other && go_on &&
	job_ended FAILED 74:0 && has_line "rewrote $PWD/in.*--stage-exclude" "$OUT" &&
	file_is in other && file_is in."$JOB".n? job && scratch_is_removed
'

test_expect_success 'a new directory that matches --stage-exclude returns; an old one is shared' '
	new_project && make_files a.db/f &&
	submit_script --stage --stage-exclude="*.db" <<<"$pause; cp -r a.db b.db; echo job >a.db/f" &&
	wait_for_line ^ready && write_file a.db/f <<<other && go_on &&
	was_staged && job_ended COMPLETED 0:0 && file_is a.db/f job && file_is b.db/f other
'

test_expect_success 'closed files and deletions arrive while a job with --stage-every runs' '
	new_project && make_files keep &&
	submit_script --stage --stage-every=1s -w n1 <<<"echo 1 >a; rm in; $pause" &&
	wait_until test -e a -a ! -e in && scancel "$JOB" && wait_job &&
	was_staged && files_are . a keep
'

test_expect_success 'a copy that has lost files deletes nothing from the real directory' '
	new_project && make_files keep &&
	submit_script --stage -w n1 <<<"echo 2 >b; $pause" && wait_for_line ^ready &&
	rm "$CLUSTER"/scr/n1/.stagehand/"$JOB".*/work/{canary,copy/keep} && go_on &&
	files_are . in b keep
'

# Stagehand cannot tell what this is, as it cannot where a program moves a directory.
UNSEEN='mv=$(echo mv);'

test_expect_success 'an excluded directory shows through, also after the one above it is renamed' '
	new_project && make_files d/small d/big/{1..9} && add_config "stage: {max_files: 8}" &&
	before=$(stat -c %i d/big/1) &&
	run_script --stage --stage-exclude=big <<-EOF &&
		$UNSEEN \$mv d e; srun ls e/big/1 >found; echo new >e/big/new
	EOF
	job_ended COMPLETED 0:0 && has_line "used where they are: d/big/, slurm-$JOB.out$" "$OUT" &&
	files_are . in found e/{small,big/{{1..9},new}} && test ! -e d &&
	same "$(stat -c %i e/big/1)" "$before"
'

test_expect_success 'plan names the excluded directories that would show through' '
	new_project && make_files d/small d/big/{1..9} && add_config "stage: {max_files: 8}" &&
	as_user stagehand --config "$CLUSTER/stagehand.yaml" plan --stage --stage-exclude=big \
		>../plan &&
	has_line "used where they are: d/big$" ../plan
'

test_expect_success 'directories that change places, excluded ones too, end as they do unstaged' '
	new_project && make_files {a,b}/{f,real/f} d/f trial/f e/big/f x/big/f &&
	as_user cp -a ../run ../plain &&
	script="$UNSEEN \$mv a t; \$mv b a; \$mv t b
		mv d d.bak; cp -r trial d; chmod 555 trial; \$SAVE; rm -r d; mv d.bak d; chmod 755 trial
		rm -r e; \$mv x e; cd e/big; \$RUN touch g; cd ../..
		mkdir -m 700 private gone; touch {private,gone}/f
		\${SAVE/put/put private/f gone/f}; rm -r gone" &&
	(cd ../plain && as_user bash -ec "$script") &&
	SAVE="stagehand put" RUN=srun run_script --stage --stage-exclude=./x/big,real \
		<<<"set -e; $script" &&
	was_staged && job_ended COMPLETED 0:0 && same_tree . ../plain
'

test_expect_success 'a step that joins by --jobid sees the copy' '
	new_project && submit_script --stage <<<"echo 1 >new; $pause; cat theirs >seen" &&
	wait_for_line ^ready &&
	srun --jobid="$JOB" --overlap \
		sh -c "grep -c /copy /proc/self/mountinfo >theirs; cat new >>theirs" &&
	go_on && file_is seen 1 1
'

test_expect_success 'a held copy that its user empties takes nothing from the origin' '
	new_project && make_files d/old && submit_script --stage -w n1 <<<"touch d/new; $pause" &&
	wait_for_line ^ready && chmod 555 d && go_on && chmod 755 d &&
	rm -r "$CLUSTER"/scr/n1/.stagehand/"$JOB".*/work/copy/* && gc_on n1 &&
	files_are . in d/old
'

test_expect_success 'a job that clears out $TMPDIR and its scratch loses no result' '
	install -d -m 1777 "$SANDBOX/tmp" &&
	for root in "$CLUSTER/scr/%n" \$TMPDIR; do
		new_project && use_root "$root" &&
		TMPDIR=$SANDBOX/tmp run_script --stage <<-EOF &&
			echo r >result; touch \$TMPDIR/t; ls -A \$TMPDIR >seen
			rm -rf \$TMPDIR \$STAGE_DIR $SANDBOX/tmp/\$SLURM_JOB_ID; true
		EOF
		job_ended COMPLETED 0:0 && was_staged &&
		file_is seen t && files_are . in result seen || return
	done
'

test_expect_success 'recover completes the held changes of a copy, deletions too' '
	install -d -m 1777 "$SANDBOX/other-disk" && mount -t tmpfs tmpfs "$SANDBOX/other-disk" &&
	for root in "$CLUSTER/scr/%n" \$TMPDIR; do
		new_project && make_files d/old d/same real/f && use_root "$root" &&
		TMPDIR=$SANDBOX/other-disk submit_script --stage --stage-exclude=real \
			<<<"mv d/old d/new; rm in; $pause" &&
		wait_for_line ^ready && chmod 555 d && go_on &&
		job_ended FAILED 74:0 && files_are . in d/{old,same} real/f &&
		has_line "held on n. in [^ ]*/copy " "$OUT" &&
		chmod 755 d && as_user stagehand recover "$JOB" &&
		files_are . d/{new,same} real/f && gc_on n1 n2 || return
	done
'

test_expect_success 'under --stage, put and get reach the real directories' '
	new_project && make_files ../ref &&
	submit_script --stage <<-EOF &&
		stagehand get ../ref; cat ref >a
		stagehand put a; stagehand put a:../b
		stagehand put none || { $pause; }
		rm a
	EOF
	wait_for_line ^ready && file_is a ../ref && go_on &&
	has_line "none.* matches nothing" "$OUT" && files_are . in && file_is ../b ../ref
'

test_expect_success 'the epilog returns the changes of a job that is killed' '
	new_project && run_script --stage <<<"mv in out; kill -KILL \$PPID" &&
	was_staged && files_are . out
'

test_expect_success '--stage=DIR copies that directory, wherever the job starts' '
	new_project && cd .. && run_script --stage=run <<<"pwd >where; rm run/in; echo 1 >run/out" &&
	has_line "of $PWD/run in place" "$OUT" && file_is where "$PWD" && files_are run out
'

test_expect_success '--stage=DIR fails the job if there is no such directory' '
	new_project && run_script --stage=none <<<true &&
	job_ended FAILED 66:0 && has_line "error: --stage: .*none" "$OUT"
'

test_expect_success '--stage is refused together with --stage-in' '
	new_project &&
	job_is_refused "cannot be combined with --stage-in" --stage --stage-in=x --wrap true
'

test_expect_success '--stage is refused with more than one directory' '
	new_project && job_is_refused "one directory" --stage=a,b --wrap true
'

test_expect_success 'a job on two nodes runs unstaged, and one line says why' '
	new_project && runs_unstaged "2 nodes" --stage -N2 --stage-checkpoint=in
'

test_expect_success 'a job in the home directory runs unstaged, and one line says why' '
	new_project && runs_unstaged "home directory" --stage -D ~alice
'

test_expect_success "a job in a colleague's directory runs unstaged, and one line says why" '
	new_project && install -d -o bob -m 777 ../bobs &&
	runs_unstaged "someone else" --stage -D ../bobs
'

test_expect_success 'a job in a read-only directory runs unstaged, and one line says why' '
	new_project && install -d -o alice -m 555 "$SANDBOX/project" &&
	runs_unstaged "cannot write in $SANDBOX/project" --stage -D "$SANDBOX/project"
'

test_expect_success 'a job that runs snakemake runs unstaged, and one line says why' '
	new_project && SCRIPT="snakemake --version >/dev/null" runs_unstaged snakemake --stage
'

test_expect_success 'a job past stage.max_size runs unstaged, and one line says why' '
	new_project && add_config "stage: {max_size: 1B}" &&
	SCRIPT="stagehand put in" runs_unstaged "$PWD has more than" --stage
'

test_expect_success 'a job whose copy has no room runs unstaged, and one line says why' '
	new_project && as_user dd if=/dev/urandom of=large bs=1M count=8 status=none &&
	mount -t tmpfs -o size=4M,mode=755 tmpfs "$CLUSTER/scr/n2" &&
	test_when_finished "umount -l $CLUSTER/scr/n2" &&
	runs_unstaged "not enough space" --stage -w n2
'

own_var_tmp || bail_out 'cannot mount on /var/tmp'

test_expect_success 'stagehand run --stage works in a copy, with no job' '
	new_project && as_user stagehand run --stage -- mv in out 2>../said &&
	was_staged ../said && files_are . out
'

test_expect_success 'stagehand run --stage runs unstaged if it cannot make a user namespace' '
	new_project &&
	as_user strace -E $NO_LEAK_CHECK -f -o /dev/null -e trace=unshare \
		-e inject=unshare:error=EPERM \
		stagehand run --stage -- mv in out 2>../said &&
	has_line "runs unstaged: cannot create a user namespace" ../said && files_are . out
'

test_expect_success 'no scratch is left' 'scratch_is_removed'
test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
