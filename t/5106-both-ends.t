#!/bin/bash
test_description='Under --stage: what both ends have done, and the order in which changes arrive'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
cluster_start

new_project() { new_workdir && chmod 755 . && make_files run/in && cd run || return; }
PAUSE='echo paused $PPID; until [ -e $SIGNS/go ]; do sleep 0.05; done'
# start SCRIPT [SBATCH_ARGUMENT...]: and waits for its $PAUSE. Its output is outside the directory.
start() {
	SIGNS=$(as_user mktemp -d "$SANDBOX/home/alice/signs.XXXXXX") && export SIGNS &&
		submit_script --stage -w n1 -o "$SIGNS/out" "${@:2}" <<<"$1" && OUT=$SIGNS/out &&
		test_when_finished "scancel $JOB; wait_job $JOB" &&
		wait_for_line ^paused "$OUT" && has_line "^stagehand: staged .* in place" "$OUT"
}
go_on() { touch "$SIGNS/go" && wait_job && cat "$OUT"; }
work() { echo "$CLUSTER/scr/n1/.stagehand/$JOB".*/work; }
# Makes the real directory's changes, and lets the job make its own, with no look in between.
between_looks() {
	flock "$(work)/lock" bash -c "setpriv --reuid alice --regid alice --init-groups sh -ec '$1' &&
		touch $SIGNS/go && until grep -q ^acted $OUT; do sleep 0.05; done" &&
		wait_job && cat "$OUT"
}

test_expect_success 'a counter that both ends raise to the same value is a conflict' '
	new_project && write_file count <<<1 && start "$PAUSE; echo 2 >count; echo acted" &&
	between_looks "echo 2 >count; touch -d 2001-01-01 count" &&
	job_ended FAILED 74:0 && file_is count 2 && file_is "count.$JOB.n1" 2
'

test_expect_success 'a directory that both ends make is a conflict, though the job removes it' '
	new_project && start "$PAUSE; mkdir claim; echo acted; stagehand put; rmdir claim" &&
	between_looks "mkdir claim" &&
	job_ended FAILED 74:0 && has_line "error: .*$PWD/claim" "$OUT"
'

test_expect_success 'a file that both ends move is a conflict' '
	new_project && start "$PAUSE; mv in mine; echo acted" && between_looks "mv in theirs" &&
	job_ended FAILED 74:0 && files_are . mine theirs
'

test_expect_success 'a file that the user moves while the job writes it is a conflict' '
	new_project && start "$PAUSE; echo more >>in; echo acted" && between_looks "mv in old" &&
	job_ended FAILED 74:0 && file_is old run/in && file_is in run/in more
'

test_expect_success 'lines that both ends append are a conflict, and are not merged' '
	new_project && start "$PAUSE; echo job >>in; echo acted" && between_looks "echo other >>in" &&
	job_ended FAILED 74:0 && file_is in run/in other && file_is "in.$JOB.n1" run/in job
'

test_expect_success "the job's rename and mode go with another's new contents" '
	new_project && start "$PAUSE; mv in out; chmod 600 out; echo acted" &&
	between_looks "echo edited >in" &&
	job_ended COMPLETED 0:0 && files_are . out &&
	file_is out edited && same "$(stat -c %a out)" 600
'

test_expect_success "a file that its user closes to others stays closed, as does the job's copy" '
	new_project && make_files other && start "$PAUSE; echo new >in; echo job >other; echo acted" &&
	between_looks "chmod 600 in other; echo edited >other" &&
	file_is in new && same "$(stat -c %a in other "other.$JOB.n1" | xargs)" "600 600 600"
'

test_expect_success 'renames keep the inodes, also in a ring and over another file' '
	new_project && make_files a b c d/f && inodes=$(stat -c %i a b c d d/f) &&
	start "mv a t; mv b a; mv t b; mv c in; mv d t; mkdir d; mv t d/old; $PAUSE" &&
	wait_until test -e d/old/f && go_on &&
	job_ended COMPLETED 0:0 && files_are . a b in d/old/f &&
	same "$(stat -c %i b a in d/old d/old/f)" "$inodes"
'

test_expect_success 'a deletion waits for a write that fails' '
	new_project && as_user mkdir out && start "$PAUSE; gzip <in >out/in.gz; rm in; echo acted" &&
	between_looks "chmod 555 out" &&
	job_ended FAILED 74:0 && files_are . in &&
	chmod 755 out && gc_on n1 && files_are . out/in.gz
'

test_expect_success 'checkpoints, and what marks them as done, wait for a save' '
	new_project && seq 1000 | write_file state &&
	start "mv state state.1; seq 2000 >state; sleep 0.1; touch DONE; rm in
		seq 1000 >result; $PAUSE" --stage-checkpoint=state &&
	wait_until test -e result &&
	same "$(echo *)" "in result state state.1" && seq 1000 | cmp - state &&
	go_on && files_are . DONE result state state.1 &&
	seq 2000 | cmp - state && seq 1000 | cmp - state.1
'

test_expect_success SIMULATED 'files that live for a moment never reach the server' '
	new_nfs_workdir && as_user mkdir run && cd "$ON_NFS/run" &&
	start "$PAUSE; for i in {1..60}; do
		mkdir d\$i; seq 999 >d\$i/f; seq 999 >t\$i; sleep 0.1; rm -r d\$i t\$i; done" &&
	directories=$(counted mkdir) && bytes=$(counted bytes_written) &&
	go_on && job_ended COMPLETED 0:0 &&
	same "$(counted mkdir) $(counted bytes_written)" "$directories $bytes"
'

test_expect_success "another's edit of a file that the job has open comes in once it is closed" '
	new_project && make_files sign &&
	start "exec 3<in; echo paused; until grep -q new sign; do sleep 0.1; done; cat in
		exec 3<&-; until grep new in; do sleep 0.1; done" &&
	write_file in <<<new && write_file sign <<<new && wait_job && job_ended COMPLETED 0:0 &&
	same "$(grep -E "^(new|run/in)" "$OUT" | xargs)" "run/in new"
'

test_expect_success "another's new directories, modes and changes of kind come into the copy" '
	new_project && make_files d/f mode &&
	start "echo paused; until [ -e in/deep/f -a -f d -a -x mode ]; do sleep 0.1; done
		cat in/deep/f d" &&
	rm -r in d && make_files in/deep/f d && chmod +x mode && wait_job && job_ended COMPLETED 0:0 &&
	has_line ^in/deep/f "$OUT" && has_line "^d$" "$OUT" && files_are . in/deep/f d mode
'

test_expect_success "another's marker does not come in before the file that it stands for" '
	new_project && make_files z{01..55} &&
	start "echo paused; until [ -e a.data ]; do sleep 0.1; done
		echo seen; until [ -e DONE ]; do sleep 0.1; done; wc -l <a.data" &&
	seq 1000 | write_file a.data && wait_for_line ^seen "$OUT" &&
	seq 1000 >>a.data && make_files DONE && wait_job && has_line "^2000$" "$OUT"
'

test_expect_success SIMULATED 'an open file that the job patches is not sent again' '
	new_nfs_workdir && as_user mkdir run && disk=$PWD/run && cd "$ON_NFS/run" &&
	before=$(counted bytes_written) &&
	start "exec 3<>big; head -c 12M /dev/urandom >&3; $PAUSE
		echo x | dd of=big bs=1 seek=6000000 conv=notrunc status=none; cksum <big" &&
	wait_until test -e "$disk/big" && go_on &&
	sum=$(cksum <"$disk/big") && has_line "^$sum$" "$OUT" &&
	after=$(counted bytes_written) && ((after - before < 13 << 20))
'

# after_failed_append SCRIPT: the job goes on once the mirror has taken back an append to "log".
after_failed_append() {
	new_nfs_workdir && write_file run/log <<<old && disk=$PWD/run && cd "$ON_NFS/run" &&
		test_when_finished end_faults &&
		start "echo paused; until [ -e \$SIGNS/full ]; do sleep 0.05; done; seq 1000 >>log
			$PAUSE; $1; echo acted" --stage-every=1s &&
		fault quota 100 && touch "$SIGNS/full" && wait_for_line "was not saved.*/log" "$OUT" &&
		(flock 9 && end_faults && touch "$SIGNS/go" && wait_for_line ^acted "$OUT") \
			9<"$(work)/lock" && wait_job && job_ended COMPLETED 0:0
}

test_expect_success SIMULATED 'a file that the job removes after a failed append is removed' '
	after_failed_append "rm log" && files_are "$disk"
'

test_expect_success SIMULATED 'a directory can take the name of a file after a failed append' '
	after_failed_append "rm log; mkdir log; echo new >log/a" && files_are "$disk" log/a
'

test_expect_success 'a job whose disk was full fails, and what it replaced or deleted is kept' '
	new_project && make_files old &&
	mount -t tmpfs -o size=4m,mode=755 tmpfs "$CLUSTER/scr/n1" &&
	test_when_finished "umount -l $CLUSTER/scr/n1" &&
	start "yes >\$TMPDIR/fill; $PAUSE; rm \$TMPDIR/fill old; echo new >in" &&
	wait_for_line ^full "$(work)/disk" && go_on &&
	job_ended FAILED 74:0 && has_line "error: the scratch disk of n1 was full" "$OUT" &&
	files_are . in "replaced-$JOB"/{in,old} && file_is "replaced-$JOB/in" run/in &&
	same "$(stat -c %a "replaced-$JOB")" 700
'

test_expect_success "a killed job's results stay out of a directory that took its origin's name" '
	new_project && start "echo precious >result; $PAUSE" &&
	supervisor=$(sed -n "s/^paused //p" "$OUT") && kill -STOP "$supervisor" &&
	cd .. && rm -f run/result && as_user mv run first && as_user mkdir run &&
	wait_until srun -w n1 test ! -e run/in &&
	kill -KILL "$supervisor" && wait_job && files_are run &&
	test_expect_code 1 as_user stagehand recover "$JOB" 2>said &&
	has_line "is not the directory that the job was started in" said &&
	rmdir run && as_user mv first run && wait_until srun -w n1 test -e run/in &&
	as_user stagehand recover "$JOB" && file_is run/result precious
'

for damage in rm "truncate -s -3" "sed -i s/in/ni/" "chmod 0"; do
	test_expect_success "a job fails, and its results are held, after \"$damage\" on its index" '
		new_project && start "$PAUSE; rm in; echo r >result" && $damage "$(work)/index" && go_on &&
		job_ended FAILED 74:0 && has_line "error: .*index" "$OUT" && files_are . in &&
		as_user stagehand recover "$JOB" --to ../saved && files_are ../saved result
	'
done

test_expect_success 'lines that tasks append are merged, with equal ones kept once and a warning' '
	new_project && write_file list <<<0 &&
	write_script add <<-\EOF &&
		python3 -c "import sys; print(sys.argv[1], file=open(sys.argv[2], \"a\"))" $1 list
	EOF
	submit_script --stage-in=list,add -a 1-3 <<-\EOF &&
		./add $((SLURM_ARRAY_TASK_ID / 2)); echo paused
		until [ -e $STAGE_ORIGIN/go$SLURM_ARRAY_TASK_ID ]; do sleep 0.1; done
	EOF
	for i in 1 2 3; do wait_for_line ^paused "slurm-${JOB}_$i.out" || return; done &&
	for i in 2 3 1; do
		touch go$i && wait_for_line "the job used" "slurm-${JOB}_$i.out" || return
	done &&
	wait_job && file_is list 0 1 0 &&
	has_line "warning: .*same lines to $PWD/list" "slurm-${JOB}_3.out"
'

test_expect_success 'a file or directory that is replaced in a renamed directory arrives' '
	new_project && make_files d/{x,y} &&
	start "mv d e; sed -i s/x/z/ e/x; rm e/y; mkdir e/y; touch e/y/f; $PAUSE" && go_on &&
	job_ended COMPLETED 0:0 && files_are . in e/{x,y/f} && file_is e/x d/z
'

test_expect_success SIMULATED 'a file gets its final name only when all of it is there' '
	new_nfs_workdir && write_file run/result <<<good && disk=$PWD/run && cd "$ON_NFS/run" &&
	test_when_finished "end_faults; gc_on n1" &&
	start "exec 3>part; seq 1000 >&3; $PAUSE; seq 900000 >&3; exec 3>&-; mv part result" &&
	wait_until test -s "$disk/part" &&
	fault quota 100000 && go_on && job_ended FAILED 74:0 && file_is "$disk/result" good &&
	end_faults && gc_on n1 && files_are "$disk" result &&
	{ seq 1000 && seq 900000; } | cmp - "$disk/result"
'

test_expect_success 'a marker that is made by a rename waits for the result' '
	new_project && make_files RUNNING && as_user mkdir out &&
	start "$PAUSE; seq 1000 >out/result; mv RUNNING DONE; echo acted" &&
	inode=$(stat -c %i RUNNING) && between_looks "chmod 555 out" &&
	job_ended FAILED 74:0 && files_are . in RUNNING &&
	chmod 755 out && gc_on n1 &&
	files_are . in DONE out/result && same "$(stat -c %i DONE)" "$inode"
'

test_expect_success 'a renamed marker keeps its turn, despite a put or a new file of its name' '
	new_project && make_files RUNNING &&
	start "seq 1000 >result; mv RUNNING DONE
		echo x >note; stagehand put note; ls /proc/\$PPID/root\$PWD >\$SIGNS/seen
		seq 1000 >new; mv in old; mv new in; $PAUSE" &&
	{ has_no_line DONE "$SIGNS/seen" || has_line result "$SIGNS/seen"; } &&
	has_line note "$SIGNS/seen" &&
	wait_until test -e old -a -e DONE -a -e in && seq 1000 | cmp - in
'

test_expect_success 'a directory that the job closes to itself gets its files, and then that mode' '
	new_project && make_files d/f &&
	start "$PAUSE; sed -i s/f/g/ d/f; mv in out; chmod 600 d; echo acted" && between_looks true &&
	job_ended COMPLETED 0:0 && file_is d/f d/g && wait_until eval "[[ \$(stat -c %a d) == 600 ]]"
'

test_expect_success 'a job goes on in a subdirectory that its user renames' '
	new_project && make_files sub/f &&
	start "cd sub; echo paused; until [ \$(pwd -P) != \$PWD ]; do sleep 0.1; done; cat f >result" &&
	as_user mv sub first && wait_job &&
	job_ended COMPLETED 0:0 && files_are . in first/{f,result}
'

test_expect_success BIRTH_TIMES 'deletions arrive though there is always a newer file on its way' '
	new_project &&
	start "rm in; echo paused; for ((i = 0; ; i++)); do seq 999 >o\$i; sleep 0.5; done" &&
	wait_until test ! -e in
'

test_expect_success 'an append does not bring back an ACL that the user has removed' '
	new_project && as_user setfacl -m u:bob:r in &&
	start "$PAUSE; echo 1 >>in; stagehand put; echo 2 >>in; echo acted" &&
	as_user setfacl -b in && go_on && file_is in run/in 1 2 &&
	acl=$(getfacl -cs in) && same "$acl" ""
'

test_expect_success 'put keeps a saved file that another has rewritten since' '
	new_project &&
	submit_script -w n1 --stage-chdir=yes --stage-checkpoint=state --stage-every=1s <<-\EOF &&
		echo mine >out; echo 1 >state
		until grep -qs other $STAGE_ORIGIN/out; do sleep 0.1; done
		stagehand put out && rm out
	EOF
	wait_until test -e state && write_file out <<<other && wait_job &&
	file_is out other && file_is "out.$JOB.n1" mine
'

test_expect_success 'no scratch is left' 'gc_on n1 && scratch_is_removed'
test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
