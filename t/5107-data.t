#!/bin/bash
# shellcheck disable=SC2046,SC2164 # staged gives words; the cases check cd
test_description='Data that a job reads is on local disk, at its own path, wherever it lies'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
cluster_start

# With OPTION=--comment=x this file shows what an unstaged job does, and checks no speed or place.
[[ ${OPTION-} == --comment=* ]] || test_set_prereq STAGED
staged() { [[ ${OPTION-} == --comment=* ]] || echo "$@"; }

# Enters run/ through the file server. $DATA lies beside it, and is $DISK/data on the server's own disk.
new_project() {
	new_nfs_workdir && chmod 755 . && DISK=$PWD DATA=$ON_NFS/data && make_files data/a data/sub/b && as_user mkdir run && cd "$ON_NFS/run"
}
fill() { as_user bash -c 'for d in {1..20}; do mkdir -p "$0/$d"; head -c 400K /dev/urandom | split -b 4K - "$0/$d/"; done' "$1"; }
settled() { sleep 1.2; } # the model's attribute cache
is_local() { [[ ${OPTION-} == --comment=* ]] || { has_line . "$1" && has_no_line fuse "$1"; }; }
counted() { sleep 0.3 && sed -n "s/^$1 //p" "$NFS_CONTROL/stats"; }
# A forced statx is a call on real NFS.
calls() { echo $(($(counted round_trips) + $(counted getattr))); }
reads() { run_script -w n1 $(staged "--stage-data=$DATA") <<<"cat $DATA/$1 >seen; stat -fc %T $DATA/$1 >fs" && settled; }

test_expect_success FUSE_SERVER 'a directory elsewhere is local, by any path, and the working directory is real' '
	new_project && as_user ln -s ../data link && run_script $(staged --stage-data=../data) <<-EOF && settled &&
		cat $DATA/a ../data/sub/b link/a >seen; (cd $DATA && find . -type f | sort | xargs) >>seen
		stat -fc %T $DATA/a link/sub/b >fs; srun stat -fc %T $DATA/a >>fs; stat -fc %T . >here
	EOF
	job_ended COMPLETED 0:0 && file_is seen data/a data/sub/b data/a "./a ./sub/b" && is_local fs && has_line fuse here
'

test_expect_success 'a single file is local too' '
	new_project && run_script $(staged "--stage-data=$DATA/a") <<<"cat $DATA/a >seen; stat -fc %T $DATA/a >fs" && settled &&
	file_is seen data/a && is_local fs
'

test_expect_success 'under --stage, data inside the directory does not count against its limit' '
	new_project && add_config "stage: {max_files: 50}" && fill "$DISK/run/images" &&
	run_script $(staged --stage --stage-data=images) <<<"ls images/* | wc -l >seen; stat -fc %T . images >fs" && settled &&
	file_is seen "$(ls images/* | wc -l)" && is_local fs
'

test_expect_success 'the next job sees an edit that kept the size and the time' '
	new_project && reads a && touch -r "$DISK/data/a" "$DISK/time" &&
	echo DATA/A >"$DISK/data/a" && touch -r "$DISK/time" "$DISK/data/a" && settled && reads a &&
	file_is seen DATA/A && is_local fs
'

test_expect_success 'a job can take a lock there, and what it leaves there arrives' '
	new_project && run_script $(staged --stage-data=../data) <<-\EOF && settled &&
		set -e; flock ../data/rows.lock cp ../data/a ../data/derived; stat -fc %T ../data/a >fs
	EOF
	job_ended COMPLETED 0:0 && file_is ../data/derived data/a && is_local fs
'

test_expect_success STAGED,SIMULATED 'an array on two nodes reads the data once a node, and a later job not at all' '
	new_project && fill "$DISK/data" && size=$((20 * 400 * 1024)) && before=$(counted bytes_read) &&
	run_script --stage-data=../data -a 1-8 <<<"cat ../data/[0-9]*/* | wc -c >../size.\$SLURM_ARRAY_TASK_ID" &&
	job_ended COMPLETED 0:0 && file_is "$DISK/size.8" $size && (($(counted bytes_read) - before < size * 22 / 10)) &&
	reads a && before=$(counted bytes_read) && reads "1/*" && is_local fs && (($(counted bytes_read) - before < size / 50))
'

test_expect_success 'every node of a job has it, and the ranks still share their directory' '
	new_project && write_script rank <<-\EOF &&
		stat -fc %T ../data/a >fs$SLURM_PROCID; timeout 8 sh -c "until [ -s fs0 -a -s fs1 ]; do sleep 0.1; done"
	EOF
	run_script -N2 $(staged --stage-data=../data) <<<"srun ./rank" && settled && job_ended COMPLETED 0:0 && is_local fs0 && is_local fs1
'

test_expect_success 'data that does not fit on the node is read where it is' '
	new_project && fill "$DISK/data" &&
	mount -t tmpfs -o size=4m,mode=755 tmpfs "$CLUSTER/scr/n1" && test_when_finished "umount -l $CLUSTER/scr/n1" &&
	reads "[0-9]*/*" && job_ended COMPLETED 0:0 && same "$(wc -c <seen)" $((20 * 400 * 1024))
'

test_expect_success FUSE_SERVER 'data of another user is staged where the site allows it, and read where it is elsewhere' '
	new_project && chown -R bob: "$DISK/data" && chmod 600 "$DISK/data/sub/b" &&
	reads a && file_is seen data/a && has_line fuse fs &&
	if test_have_prereq STAGED; then add_config "stage: {shared: [$NFS]}"; fi &&
	reads a && job_ended COMPLETED 0:0 && file_is seen data/a && is_local fs &&
	reads sub/b && test ! -s seen && has_line "Permission denied" "$OUT"
'

test_expect_success 'a directory of the system is never covered' '
	new_project && write_script job <<<"grep -c \" /etc/default \" /proc/self/mountinfo >mounts" &&
	{ ! submit $(staged --stage-data=/etc/default) job || { wait_job && settled && file_is mounts 0; }; } && reads a && is_local fs
'

test_expect_success 'another user cannot read the copy' '
	new_project && write_file "$DATA/a" <<<secret && chmod 700 "$DATA" && reads a && is_local fs &&
	same "$(TEST_USER=bob as_user grep -rls secret "$CLUSTER/scr" "$CLUSTER/state-dir")" ""
'

test_expect_success STAGED,SIMULATED 'sealed data is checked at its top only, and touching the top renews it' '
	new_project && fill "$DISK/data" && add_config "stage: {sealed: [$DATA]}" && sleep 2 && reads a &&
	before=$(calls) && reads a && used=$(($(calls) - before)) && echo "$used calls" && ((used < 200)) && is_local fs &&
	echo newer >"$DISK/data/sub/b" && touch "$DISK/data" && settled && reads sub/b && file_is seen newer
'

test_expect_success STAGED,SIMULATED 'a warm environment is not asked about packages that the job never uses' '
	new_nfs_workdir && torch_environment env && fill env/lib/python3.11/site-packages/unused &&
	write_script run/job <<<"$ON_NFS/env/bin/python; stat -fc %T $ON_NFS/env/bin/python >fs" && cd "$ON_NFS/run" &&
	run_job --stage-env -w n1 job && run_job --stage-env -w n1 job && before=$(calls) && run_job --stage-env -w n1 job &&
	used=$(($(calls) - before)) && echo "$used calls" && ((used < 600)) && has_line ^ran "$OUT" && is_local fs
'

test_expect_success 'a package that earlier jobs did not use is there, as it is now' '
	new_project && as_user /usr/bin/python3 -m venv --without-pip ../env && site=$(echo "$ON_NFS"/env/lib/python3*/site-packages) &&
	write_file "$site/usual/__init__.py" <<<"n = 1" && write_file "$site/rare/__init__.py" <<<"n = 2" &&
	write_script job <<<"source ../env/bin/activate; python -c \"import \$1; print(\$1.n)\" >seen" &&
	run_job $(staged --stage-env) -w n1 job usual && run_job $(staged --stage-env) -w n1 job usual &&
	write_file "$site/rare/__init__.py" <<<"n = 33" && run_job $(staged --stage-env) -w n1 job rare && settled && file_is seen 33
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
