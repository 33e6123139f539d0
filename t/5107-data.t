#!/bin/bash
# shellcheck disable=SC2046,SC2164 # staged gives words; the cases check cd
test_description='Data that a job reads is on local disk, at its own path, wherever it lies'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
cluster_start

# With OPTION=--comment=x this file shows what an unstaged job does, and checks no speed or place.
[[ ${OPTION-} == --comment=* ]] || test_set_prereq STAGED
staged() { [[ ${OPTION-} == --comment=* ]] || echo "$@"; }
if_staged() { [[ ${OPTION-} == --comment=* ]] || "$@"; }

# Enters run/ through the file server. $DATA lies beside it, and is $DISK/data on the server's own
# disk.
new_project() {
	new_nfs_workdir && chmod 755 . && DISK=$PWD DATA=$ON_NFS/data &&
		make_files data/a data/sub/b && as_user mkdir run && cd "$ON_NFS/run"
}
fill() {
	as_user bash -ec 'for d in {1..20}; do
		mkdir -p "$0/$d"; head -c 400K /dev/urandom | split -b 4K - "$0/$d/"; done' "$1"
}
settled() { sleep 1.2; } # the model's attribute cache
is_local() { if_staged has_line . "$1" && if_staged has_no_line fuse "$1"; }
# A forced statx is a call on real NFS.
calls() { echo $(($(counted round_trips) + $(counted getattr))); }
reads() {
	run_script -w n1 $(staged "--stage-data=$DATA") \
		<<<"cat $DATA/$1 >seen; stat -fc %T $DATA/$1 >fs" &&
		job_ended COMPLETED 0:0 && settled
}

test_expect_success FUSE_SERVER 'data is local by any path, while the working directory is real' '
	new_project && as_user ln -s ../data link &&
	run_script $(staged --stage-data=../data) <<-EOF && settled &&
		cat $DATA/a ../data/sub/b link/a >seen; (cd $DATA && find . -type f | sort | xargs) >>seen
		stat -fc %T $DATA/a link/sub/b >fs; srun stat -fc %T $DATA/a >>fs; stat -fc %T . >here
	EOF
	job_ended COMPLETED 0:0 && file_is seen data/a data/sub/b data/a "./a ./sub/b" &&
	is_local fs && has_line fuse here
'

test_expect_success 'a single file that is named as data is local' '
	new_project &&
	run_script $(staged "--stage-data=$DATA/a") <<<"cat $DATA/a >seen; stat -fc %T $DATA/a >fs" &&
	settled && file_is seen data/a && is_local fs
'

test_expect_success 'under --stage, data inside the directory does not count against its limit' '
	new_project && add_config "stage: {max_files: 50}" && fill "$DISK/run/images" &&
	run_script $(staged --stage --stage-data=images) \
		<<<"ls images/* | wc -l >seen; stat -fc %T . images >fs" &&
	settled && file_is seen "$(ls images/* | wc -l)" && is_local fs
'

test_expect_success 'the next job sees an edit of the data that kept the size and the time' '
	new_project && reads a && touch -r "$DISK/data/a" "$DISK/time" &&
	echo DATA/A >"$DISK/data/a" && touch -r "$DISK/time" "$DISK/data/a" && settled && reads a &&
	file_is seen DATA/A && is_local fs
'

test_expect_success 'a file that a job derives in its data, under a lock there, arrives' '
	new_project && run_script $(staged --stage-data=../data) <<-\EOF && settled &&
		set -e; flock ../data/rows.lock cp ../data/a ../data/derived; stat -fc %T ../data/a >fs
	EOF
	job_ended COMPLETED 0:0 && file_is ../data/derived data/a && is_local fs
'

test_expect_success STAGED,SIMULATED 'an array on two nodes fetches its data once for each node' '
	new_project && fill "$DISK/data" && size=$((20 * 400 * 1024)) &&
	before=$(counted bytes_read) &&
	run_script --stage-data=../data -a 1-8 <<-\EOF &&
		cat ../data/[0-9]*/* | wc -c >../size.$SLURM_ARRAY_TASK_ID
	EOF
	job_ended COMPLETED 0:0 && file_is "$DISK/size.8" $size &&
	(($(counted bytes_read) - before < size * 22 / 10)) &&
	cat slurm-"$JOB"_?.out >"$SANDBOX/said" &&
	same "$(grep -c "^stagehand: staged the data" "$SANDBOX/said")" 8 &&
	(($(grep -c "of which 0 came from" "$SANDBOX/said") <= 2))
'

# With the data of the case above.
test_expect_success STAGED,SIMULATED 'a later job does not fetch data that its node has cached' '
	reads a && before=$(counted bytes_read) && reads "1/*" && is_local fs &&
	(($(counted bytes_read) - before < size / 50)) && has_line "of which 2002 came from" "$OUT"
'

test_expect_success 'each node of a job has a copy of the data, in a directory that stays shared' '
	new_project && write_script rank <<-\EOF &&
		stat -fc %T ../data/a >fs$SLURM_PROCID
		timeout 8 sh -c "until [ -s fs0 -a -s fs1 ]; do sleep 0.1; done"
	EOF
	run_script -N2 $(staged --stage-data=../data) <<<"srun ./rank" && settled &&
	job_ended COMPLETED 0:0 && is_local fs0 && is_local fs1
'

test_expect_success 'data that does not fit on the node is read where it is' '
	new_project && fill "$DISK/data" &&
	mount -t tmpfs -o size=4m,mode=755 tmpfs "$CLUSTER/scr/n1" &&
	test_when_finished "umount -l $CLUSTER/scr/n1" &&
	reads "[0-9]*/*" && same "$(wc -c <seen)" $((20 * 400 * 1024)) &&
	if_staged has_line "data $DATA is not staged: it is larger than" "$OUT"
'

new_project_with_data_of_bob() {
	new_project && chown -R bob: "$DISK/data" && chmod 600 "$DISK/data/sub/b"
}

test_expect_success FUSE_SERVER "another user's data is read where it is by default" '
	new_project_with_data_of_bob && reads a && file_is seen data/a && has_line fuse fs
'

test_expect_success FUSE_SERVER "below stage.shared, what can be read of another's data is staged" '
	new_project_with_data_of_bob && if_staged add_config "stage: {shared: [$NFS]}" &&
	reads a && file_is seen data/a && is_local fs &&
	reads sub/b && test_must_be_empty seen && has_line "Permission denied" "$OUT"
'

test_expect_success 'a directory of the system is never covered by a copy, unlike other data' '
	new_project && write_script job <<<"grep -c \" /etc/default \" /proc/self/mountinfo >mounts" &&
	run_job $(staged --stage-data=/etc/default) job && settled && file_is mounts 0 &&
	reads a && is_local fs
'

test_expect_success 'another user cannot read the copy of private data' '
	new_project && write_file "$DATA/a" <<<secret && chmod 700 "$DATA" && reads a && is_local fs &&
	if_staged grep -rl secret "$CLUSTER/scr" &&
	same "$(TEST_USER=bob as_user grep -rls secret "$CLUSTER/scr" "$CLUSTER/state-dir")" ""
'

test_expect_success STAGED,SIMULATED 'sealed data is checked at its top only, until that changes' '
	new_project && fill "$DISK/data" && add_config "stage: {sealed: [$DATA]}" && sleep 2 &&
	reads a && before=$(calls) && reads a &&
	used=$(($(calls) - before)) && echo "$used calls" && ((used < 200)) && is_local fs &&
	echo newer >"$DISK/data/sub/b" && touch "$DISK/data" && settled &&
	reads sub/b && file_is seen newer
'

test_expect_success STAGED,SIMULATED 'the packages that jobs never use are not checked again' '
	new_nfs_workdir && torch_environment env && fill env/lib/python3.11/site-packages/unused &&
	write_script run/job <<<"$ON_NFS/env/bin/python; stat -fc %T $ON_NFS/env/bin/python >fs" &&
	cd "$ON_NFS/run" && run_job --stage-env -w n1 job && run_job --stage-env -w n1 job &&
	before=$(calls) && run_job --stage-env -w n1 job &&
	used=$(($(calls) - before)) && echo "$used calls" && ((used < 600)) &&
	has_line ^ran "$OUT" && is_local fs
'

test_expect_success 'a job finds a package that earlier jobs did not use, as it is now' '
	new_project && as_user /usr/bin/python3 -m venv --without-pip ../env &&
	site=$(echo "$ON_NFS"/env/lib/python3*/site-packages) &&
	write_file "$site/usual/__init__.py" <<<"n = 1" &&
	write_file "$site/rare/__init__.py" <<<"n = 2" &&
	write_script job <<-\EOF &&
		source ../env/bin/activate; python -c "import $1; print($1.n)" >seen
	EOF
	run_job $(staged --stage-env) -w n1 job usual &&
	run_job $(staged --stage-env) -w n1 job usual &&
	write_file "$site/rare/__init__.py" <<<"n = 33" &&
	run_job $(staged --stage-env) -w n1 job rare && settled && file_is seen 33 &&
	if_staged has_line "^stagehand: staged the environment" "$OUT"
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
