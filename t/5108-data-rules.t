#!/bin/bash
test_description='--stage-data: freshness, stray writes, what is not copied, and the other options'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip --root-squash
cluster_start

# Enters run/ in the user's home. The data is $DATA for jobs, and $DISK on the server's own disk.
new_project() {
	new_nfs_workdir && chmod 755 . && DISK=$PWD/data DATA=$ON_NFS/data &&
		make_files data/{a,sub/b} && new_workdir
}
on_data() { run_script -w n1 --stage-data="$DATA" "$@" <<<"set -e; DATA=$DATA; $(cat)"; }
was_staged() { has_line "^stagehand: staged the data $DATA in place" "${1:-$OUT}"; }
cached_tree() {
	dirname "$(grep -lxF "$DATA" "$CLUSTER"/scr/n1/.stagehand/cache/*/*/source)" |
		sed 's,$,/current/tree,'
}
pause='echo ready; until [ -e go ]; do sleep 0.1; done'
describe='find . -printf "%p %y %m %T@ %l\n" -type f -exec md5sum {} + | sort'

test_expect_success 'the job sees the names, modes, times, links and contents of the real data' '
	new_project && make_files "$DISK"/{"line"$'\''\n'\''"break","a,b;%c",closed/f} &&
	as_user mkdir "$DISK/empty" && as_user ln -s ../a "$DISK/sub/link" &&
	as_user ln -s /no/where "$DISK/broken" && as_user ln "$DISK/a" "$DISK/twin" &&
	chmod 555 "$DISK/closed" && chmod 750 "$DISK" &&
	on_data <<<"(cd \$DATA && $describe) >seen" && was_staged &&
	(cd "$DISK" && eval "$describe") | diff - seen
'

test_expect_success 'the next job sees each change to the data, and fetches only the new file' '
	new_project && make_files "$DISK"/kept{1..9} && on_data <<<true && before=$(counted open) &&
	make_files "$DISK/new" && rm "$DISK/a" && chmod 700 "$DISK/sub" &&
	on_data <<<"(cd \$DATA && $describe) >seen" && (cd "$DISK" && eval "$describe") | diff - seen &&
	same $(($(counted open) - before)) 1 && has_line "11 files .*, of which 10 came from" "$OUT"
'

test_expect_success 'the removal of a version of the data that a job had kept costs no fetch' '
	new_project && submit_script -w n1 --stage-data="$DATA" <<<"$pause" &&
	wait_for_line ^ready && first=$JOB &&
	make_files "$DISK/c" && on_data <<<true && touch go && wait_job "$first" &&
	make_files "$DISK/d" && on_data <<<true && has_line "4 files .*, of which 3 came" "$OUT" &&
	on_data <<<true && has_line "4 files .*, of which 4 came" "$OUT"
'

test_expect_success 'a running job and its later steps keep the data that it started with' '
	new_project && submit_script -w n1 --stage-data="$DATA" <<<"$pause; srun cat $DATA/a >first" &&
	wait_for_line ^ready && first=$JOB &&
	echo newer >"$DISK/a" && on_data <<<"cat \$DATA/a >second" && touch go && wait_job "$first" &&
	file_is first data/a && file_is second newer
'

test_expect_success 'jobs that have waited for the cache together share one check of the data' '
	new_project && make_files "$DISK"/f{1..200} && on_data <<<true &&
	entry=$(dirname "$(dirname "$(cached_tree)")") && exec {lock}<"$entry" && flock "$lock" &&
	submit -w n1 -a 1-3 --stage-data="$DATA" --wrap "cat $DATA/a" {lock}<&- &&
	for task in 1 2 3; do
		wait_for_line "waiting for another of your jobs" "slurm-${JOB}_$task.out" || return
	done &&
	echo newer >"$DISK/a" && before=$(counted getattr) && exec {lock}<&- && wait_job &&
	same "$(cat slurm-"$JOB"_?.out | grep -c ^newer)" 3 &&
	asked=$(($(counted getattr) - before)) && ((asked > 200 && asked < 400))
'

test_expect_success 'after a listing, the simulated server counts only a forced statx' '
	new_project && make_files "$DISK"/f{1..100} && before=$(counted round_trips) &&
	as_user sh -c "ls $DATA && stat $DATA/f*" >/dev/null &&
	plain=$(counted round_trips) && ((plain - before < 50)) &&
	as_user sh -c "ls $DATA && stat --cached=never $DATA/f*" >/dev/null &&
	(($(counted round_trips) - plain >= 100))
'

test_expect_success 'what a job writes in its data reaches its steps and the data, not the cache' '
	new_project &&
	on_data <<-\EOF &&
		mkdir $DATA/made; echo derived >$DATA/made/f; echo more >>$DATA/a; rm $DATA/sub/b
		srun cat $DATA/made/f
	EOF
	job_ended COMPLETED 0:0 && has_line ^derived "$OUT" &&
	has_line "returned 2 files .* to $DATA in .*deleted 1 file" "$OUT" &&
	files_are "$DISK" a made/f && file_is "$DISK/a" data/a more &&
	files_are "$(cached_tree)/" a sub/b && file_is "$(cached_tree)/a" data/a
'

test_expect_success 'the epilog delivers what a killed job wrote in its data' '
	new_project &&
	submit_script --stage-data="$DATA" <<<"echo derived >$DATA/f; kill -9 \$PPID; sleep infinity" &&
	wait_job && was_staged && file_is "$DISK/f" derived
'

test_expect_success 'of two jobs that derive one file, the first keeps the name and neither fails' '
	new_project &&
	script="flock $DATA/lock true; echo same >$DATA/equal; echo \$SLURM_JOB_ID >$DATA/index" &&
	submit_script -w n1 --stage-data="$DATA" <<<"$script; $pause" &&
	wait_for_line ^ready && late=$JOB &&
	on_data <<<"$script" && touch go && wait_job "$late" &&
	job_ended COMPLETED 0:0 && JOB=$late job_ended COMPLETED 0:0 &&
	files_are "$DISK" a sub/b lock equal index "index.$late.n1" && file_is "$DISK/index" "$JOB" &&
	has_line "warning: .*index" "slurm-$late.out"
'

test_expect_success 'a file that the job opens for writing and does not change is left alone' '
	new_project && inode=$(stat -c %i "$DISK/a") && on_data <<<"cat <>\$DATA/a" && was_staged &&
	has_no_line returned "$OUT" && same "$(stat -c %i "$DISK/a")" "$inode"
'

test_expect_success 'a write to a single staged file arrives, and its neighbours stay real' '
	new_project &&
	run_script --stage-data="$DATA/a" \
		<<<"echo more >>$DATA/a; stat -fc %T $DATA/a $DATA/sub/b >fs" &&
	job_ended COMPLETED 0:0 && file_is "$DISK/a" data/a more && files_are "$DISK" a sub/b &&
	has_line ^overlayfs fs && has_line ^fuse fs
'

test_expect_success 'the output file of the job is the real one, though it lies in the data' '
	new_project && on_data -o "$DATA/sub/log" <<<"echo one; cat \$DATA/sub/log >seen" &&
	was_staged "$DISK/sub/log" && has_line ^one seen && files_are "$DISK" a sub/{b,log}
'

test_expect_success 'a FIFO and what cannot be read stay real in staged data, on each node' '
	new_project && as_user mkfifo "$DISK/pipe" && make_files "$DISK"/{hidden/f,secret} &&
	chmod 300 "$DISK/hidden" && chmod 0 "$DISK/secret" && before=$(counted open) &&
	run_script -N2 --stage-data="$DATA" <<-EOF &&
		srun sh -c "test -p $DATA/pipe && ! ls $DATA/hidden && ! cat $DATA/secret &&
			stat -fc %T $DATA/a" >fs
	EOF
	file_is fs overlayfs overlayfs && same $(($(counted open) - before)) 2
'

# With the data and the cache of the case above.
test_expect_success 'a job on cached data reaches the real files that the cache could not read' '
	on_data <<<"cat \$DATA/hidden/f >seen; chmod 400 \$DATA/secret; cat \$DATA/secret >>seen" &&
	has_line "2 files .*, of which 2 came" "$OUT" && file_is seen "$DISK/hidden/f" "$DISK/secret"
'

test_expect_success "in a colleague's data, a job can write only where it could unstaged" '
	new_project && chown -R bob "$DISK" && chmod 777 "$DISK" &&
	on_data <<<"touch \$DATA/lock; ! touch \$DATA/sub/lock" &&
	job_ended COMPLETED 0:0 && was_staged && files_are "$DISK" a sub/b lock
'

test_expect_success "what a job writes to a colleague's read-only file lands beside it" '
	new_project && chown -R bob "$DISK" && chmod 777 "$DISK" &&
	on_data <<<"echo more >>\$DATA/a" && job_ended COMPLETED 0:0 &&
	file_is "$DISK/a" data/a && file_is "$DISK/a.$JOB.n1" data/a more &&
	files_are "$DISK" a "a.$JOB.n1" sub/b
'

test_expect_success 'held writes and deletions are recovered after the cache has dropped the data' '
	new_project && test_when_finished end_faults &&
	submit_script -w n1 --stage-data="$DATA" <<<"echo more >>$DATA/a; rm $DATA/sub/b; $pause" &&
	wait_for_line ^ready && fault quota 0 && touch go && wait_job && job_ended FAILED 74:0 &&
	end_faults && srun -w n1 stagehand cache drop "$DATA" &&
	as_user stagehand recover "$JOB" && gc_on n1 &&
	files_are "$DISK" a && file_is "$DISK/a" data/a more
'

test_expect_success "each node copies data on its own disk itself, since the files may differ" '
	new_project && make_files own/f &&
	run_script -N2 --stage-data=own <<<"srun stat -fc %T own/f >fs" &&
	file_is fs overlayfs overlayfs &&
	sources=$(grep -lxF "$PWD/own" "$CLUSTER"/scr/n?/.stagehand/cache/*/*/source) &&
	same "$(cat $(sed "s/source$/checked/" <<<"$sources") | wc -l)" 2
'

test_expect_success 'data in which the user cannot write at all is read-only, and keeps its modes' '
	new_project && chown -R bob "$DISK" && add_config "stage: {shared: $NFS}" &&
	on_data <<<"stat -c %a \$DATA/sub \$DATA/a >modes; ! touch \$DATA/lock" &&
	job_ended COMPLETED 0:0 && was_staged && file_is modes 755 644 && files_are "$DISK" a sub/b
'

test_expect_success 'data is read-only where the node cannot make an overlay, and a line says so' '
	new_project && layers=$SANDBOX/layers && mkdir "$layers"{,/lower,/upper,/work} &&
	mount -t overlay -o "lowerdir=$layers/lower,upperdir=$layers/upper,workdir=$layers/work" \
		overlay "$CLUSTER/scr/n1" &&
	test_when_finished "umount -l $CLUSTER/scr/n1" &&
	on_data <<<"srun cat \$DATA/a >seen; ! touch \$DATA/lock" &&
	job_ended COMPLETED 0:0 && file_is seen data/a &&
	has_line "in place .*read-only, since n1 cannot make an overlay" "$OUT" &&
	has_line "Read-only file system" "$OUT" && files_are "$(cached_tree)/" a sub/b
'

test_expect_success 'a job that only reads its data does not fail when another fills the disk' '
	new_project && mount -t tmpfs -o size=4m,mode=755 tmpfs "$CLUSTER/scr/n1" &&
	test_when_finished "umount -l $CLUSTER/scr/n1" &&
	submit_script -w n1 --stage-data="$DATA" <<<"$pause; cat $DATA/a >seen" &&
	wait_for_line ^ready && was_staged &&
	test_must_fail cp /dev/zero "$CLUSTER/scr/n1/filler" && touch go && wait_job &&
	job_ended COMPLETED 0:0 && file_is seen data/a
'

test_expect_success 'data that holds the working directory is not staged, and a line says why' '
	new_project && on_data -D "$DATA/sub" -o "$PWD/out" <<<true &&
	has_line "data $DATA is not staged: the job works inside it" out
'

test_expect_success 'data that the script removes is not staged, and a line says why' '
	new_project && on_data <<<"rm -r $DATA" &&
	has_line "is not staged: the script removes" "$OUT" && test ! -e "$DISK"
'

test_expect_success 'a job whose data is missing runs, and a line says that it is not staged' '
	new_project && run_script --stage-data=absent <<<true && job_ended COMPLETED 0:0 &&
	has_line "data $PWD/absent is not staged: .*No such file" "$OUT"
'

test_expect_success 'sbatch says at once that missing data would not be staged' '
	new_project && sbatch --test-only --stage-data=absent --wrap true 2>said &&
	has_line "absent is not staged" said
'

test_expect_success '--stage-data is refused with a URL' '
	new_project && job_is_refused "use --stage-in" --stage-data=s3://lab/images --wrap true
'

test_expect_success 'STAGEHAND_STAGE_DATA stages each match once, and no path inside another' '
	new_project && make_files shard{1,2}.bin other &&
	STAGEHAND_STAGE_DATA="shard*.bin,$DATA,$DATA/sub" \
		run_script <<<"stat -fc %T shard? shard?.bin $DATA/sub/b 2>&- >fs" &&
	file_is fs overlayfs overlayfs overlayfs && same "$(grep -c "staged the data" "$OUT")" 3
'

test_expect_success '%a in --stage-data names the data of an array task' '
	new_project && make_files shard{1,2}.bin &&
	run_script -a 2 -o out --stage-data=shard%a.bin <<<true &&
	has_line "staged the data $PWD/shard2.bin " out
'

test_expect_success 'data past the limit on the number of paths is read where it is' '
	new_project && make_files f{10..49} && run_script --stage-data="f*" <<<"cat f?? >seen" &&
	file_is seen f{10..49} && same "$(grep -c "staged the data" "$OUT")" 31 &&
	has_line "reads the last 9 where they are" "$OUT"
'

test_expect_success 'a job that starts in scratch finds its cached data under the same name' '
	new_project && make_files in project/{code,images/{1..3}} &&
	run_script --stage-in=in --stage-data=project/images <<-\EOF &&
		pwd >where; cat project/images/1 >seen; ls project >>seen
		stat -fc %T project/images/1 >fs
	EOF
	came_from_scratch where && file_is seen project/images/1 code images && file_is fs overlayfs &&
	files_are . in project/{code,images/{1..3}} where seen fs
'

test_expect_success 'data that an input contains, or links to, is not copied into scratch again' '
	new_project && make_files images/1 && as_user ln -s "$DATA" far &&
	run_script --stage-in=. --stage-data=images,far \
		<<<"pwd >where; stat -fc %T images/1 far/a >fs" &&
	came_from_scratch where && file_is fs overlayfs overlayfs && has_no_line "staged .* into" "$OUT"
'

test_expect_success 'the real data stays when a script removes its data from scratch' '
	new_project && make_files in images/1 &&
	run_script --stage-in=in --stage-data=images <<<"cat images/1 >seen; rm -r images/" &&
	job_ended COMPLETED 0:0 && file_is seen images/1 && files_are . in images/1 seen
'

test_expect_success 'srun stages data on each of its nodes' '
	new_project &&
	same "$(srun -N2 --stage-data="$DATA" stat -fc %T "$DATA/a" | xargs)" "overlayfs overlayfs"
'

test_expect_success 'salloc stages data for its steps' '
	new_project && same "$(salloc --stage-data="$DATA" srun stat -fc %T "$DATA/a")" overlayfs
'

test_expect_success 'stagehand run stages data' '
	new_project && own_var_tmp &&
	same "$(as_user stagehand run --stage-data="$DATA" -- stat -fc %T "$DATA/a")" overlayfs
'

test_expect_success 'a touch of the sealed root above the data renews the copy' '
	new_project && add_config "stage: {sealed: [$ON_NFS]}" && on_data <<<true &&
	echo newer >"$DISK/a" && on_data <<<"cat \$DATA/a >before" &&
	touch "$DISK/.." && on_data <<<"cat \$DATA/a >after" &&
	file_is before data/a && file_is after newer
'

test_expect_success 'a sealed copy from which a cleaner has removed a file is mended' '
	new_project && add_config "stage: {sealed: [$DATA]}" && on_data <<<true &&
	rm "$(cached_tree)/sub/b" &&
	on_data <<<"cat \$DATA/sub/b >seen" && was_staged && file_is seen data/sub/b
'

test_expect_success 'what a job writes deep in sealed data reaches the next job' '
	new_project && add_config "stage: {sealed: [$DATA]}" &&
	on_data <<<"echo derived >\$DATA/sub/c" &&
	on_data <<<"cat \$DATA/sub/c >seen" && was_staged && file_is seen derived &&
	run_script -w n1 --stage-data="$DATA/sub" <<<"echo again >$DATA/sub/c" &&
	on_data <<<"cat \$DATA/sub/c >seen" && was_staged && file_is seen again
'

test_expect_success 'plan shows the data and the environment that a job would stage' '
	new_project && make_files env/{pyvenv.cfg,lib/f,lib/g} &&
	as_user stagehand plan --stage-data="$DATA" --stage-env=env >shown &&
	has_line "^  the data $DATA  2 files" shown &&
	has_line "^  the environment $PWD/env  3 files" shown
'

test_expect_success 'cache list shows the data and the environments that a node has' '
	new_project && make_files env/{pyvenv.cfg,lib/f,lib/g} &&
	on_data --stage-env=env <<<true && srun -w n1 stagehand cache list >listed &&
	has_line " data +$DATA$" listed && has_line " environment +$PWD/env$" listed
'

test_expect_success 'no scratch is left' 'scratch_is_removed'
test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
