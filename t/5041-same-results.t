#!/bin/bash
test_description='A staged job reads and leaves what it would have unstaged'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

pause='echo ready; until [ -e $STAGE_ORIGIN/go$SLURM_JOB_ID ]; do sleep 0.1; done'
resume() { touch "go$1" && wait_job "$1"; }
slow_transfers() { add_config "transfer: {bandwidth: $1}"; }
letters() { head -c 8M /dev/zero | tr '\0' "$1"; }
# A bucket is a directory in store/.
local_s3() { echo "RCLONE_CONFIG_S3_TYPE=alias,RCLONE_CONFIG_S3_REMOTE=$PWD/store"; }

test_expect_success 'a result that links to a file which is left behind brings its contents' '
	new_workdir &&
	run_script --stage-chdir=yes --stage-out=results <<-\EOF &&
		mkdir -p steps/ab results
		echo precious >steps/ab/out.vcf; ln -s $PWD/steps/ab/out.vcf results/
	EOF
	test ! -L results/out.vcf && file_is results/out.vcf precious
'

test_expect_success 'a result that links into $TMPDIR brings its contents' '
	new_workdir &&
	run_script --stage-chdir=yes <<<"echo precious >\$TMPDIR/big; ln -s \$TMPDIR/big result" &&
	test ! -L result && file_is result precious
'

test_expect_success 'a packed link to a file which is left behind brings its contents' '
	new_workdir &&
	run_script --stage-chdir=yes --stage-out=results:r.tar:pack \
		<<<"mkdir results; echo precious >o; ln -s ../o results/o" &&
	tar xf r.tar && file_is results/o precious
'

test_expect_success 'no result points into the cache' '
	new_workdir && make_files ref/a &&
	run_script --stage-in=ref::cache <<<"mkdir out; cp -r ref out/used" &&
	file_is out/used/a ref/a && [[ $(realpath out/used/a) == "$PWD"/* ]]
'

test_expect_success 'a checkpoint that is a link is saved as its contents, each time' '
	new_workdir &&
	run_script --stage-chdir=yes --stage-out=none --stage-checkpoint=last --stage-every=1s \
		<<-\EOF &&
		for i in 1 2; do
			echo $i >step$i; ln -sf step$i last
			until grep -qs $i $STAGE_ORIGIN/last; do sleep 0.1; done
		done
		echo 3 >step3; ln -sf step3 last
	EOF
	file_is last 3 && files_are . last
'

test_expect_success 'links that loop in the $TMPDIR of a held scratch bring their contents' '
	new_workdir && as_user mkdir -m 555 out &&
	run_script -w n1 --stage-chdir=yes <<-\EOF &&
		mkdir $TMPDIR/{a,b}; echo precious >$TMPDIR/b/f
		ln -s ../b $TMPDIR/a/b; ln -s ../a $TMPDIR/b/a; ln -s $TMPDIR/a out/a
	EOF
	job_ended FAILED 74:0 && chmod u+w out && gc_on n1 && file_is out/a/b/f precious
'

test_expect_success 'a result that goes to another directory inherits its default ACL' '
	new_workdir &&
	as_user mkdir shared && as_user setfacl -dm u:bob:rwX shared &&
	as_user mkdir shared/plain && as_user touch shared/plain/f &&
	run_script --stage-chdir=yes --stage-out=d:shared/staged <<<"mkdir d; touch d/f" &&
	(cd shared/plain && getfacl . f) >expected && has_line ^user:bob: expected &&
	(cd shared/staged && getfacl . f) | diff expected -
'

test_expect_success 'a change through mmap returns, also after a put' '
	new_workdir && write_file state <<<"old!" &&
	run_script --stage-in=state <<-\EOF &&
		python3 -c "
		import mmap, os, time
		f = open(\"state\", \"r+b\"); m = mmap.mmap(f.fileno(), 0)
		m[:4] = b\"half\"; time.sleep(1); os.system(\"stagehand put state\"); m[:4] = b\"last\""
	EOF
	file_is state last
'

test_expect_success 'a change through mmap returns from a scratch in tmpfs' '
	mount -t tmpfs -o mode=755 tmpfs "$CLUSTER/scr/n2" &&
	test_when_finished "umount -l $CLUSTER/scr/n2" &&
	new_workdir && write_file state <<<"old!" &&
	run_script -w n2 --stage-in=state <<-\EOF &&
		python3 -c "
		import mmap
		f = open(\"state\", \"r+b\"); m = mmap.mmap(f.fileno(), 0); m[0]; m[:4] = b\"last\""
	EOF
	file_is state last
'

test_expect_success 'a result that is named like a temporary file of Stagehand is not dropped' '
	new_workdir && run_script --stage-chdir=yes <<<"echo precious >.stagehand-tmp-mine" &&
	grep -rqx --exclude="slurm-*.out" precious .
'

test_expect_success 'a replaced file keeps its group and ACL' '
	new_workdir && make_files f &&
	as_user sh -ec "chmod 600 f; setfacl -m u:bob:rw f; chgrp lab f" &&
	before=$(getfacl f) && run_script --stage-in=f <<<"echo more >>f" &&
	file_is f f more && same "$(getfacl f)" "$before"
'

test_expect_success 'what the job never saw is not opened to others' '
	new_workdir && make_files log && as_user mkdir -m 700 private && chmod 600 log &&
	run_script --stage-chdir=yes \
		<<<"umask 002; echo 1 >log; stagehand put; echo 2 >log; chmod -R o-rwx ." &&
	file_is log 2 && same "$(stat -c %a log private | xargs)" "600 700"
'

test_expect_success 'a change that keeps size and time is not overwritten by another job' '
	new_workdir && write_file db <<<AAAA &&
	edit() { echo "touch -r db \$TMPDIR/t; echo $1 >db; touch -r \$TMPDIR/t db"; } &&
	submit_script --stage-in=db <<<"$(edit JOB1); $pause" && wait_for_line ^ready && first=$JOB &&
	run_script --stage-in=db <<<"$(edit JOB2)" && resume $first &&
	grep -qx JOB1 db* && grep -qx JOB2 db*
'

test_expect_success 'an input that changes while it is copied is not torn' '
	slow_transfers 4M && new_workdir &&
	letters A | write_file in && { letters B && echo; } >new &&
	submit_script -w n1 --stage-in=in <<<"tr -s AB <in; echo" &&
	wait_until eval "find $CLUSTER/scr/n1/$JOB -size +2048k | grep -q ." &&
	cp new in && wait_job &&
	{ job_ended FAILED 66:0 || has_line "^[AB]$" "$OUT"; }
'

test_expect_success 'a damaged tar.gz is refused' '
	new_workdir &&
	as_user sh -c "head -c 3M /dev/urandom >data; tar czf a.tar.gz data; rm data" &&
	printf XXXX | dd of=a.tar.gz bs=1 seek=1000000 conv=notrunc &&
	run_script --stage-in=a.tar.gz::unpack <<<true &&
	job_ended FAILED 66:0 && has_line "error: cannot unpack .*a.tar.gz" "$OUT"
'

test_expect_success 'a tar.zst that pack wrote is refused once it is damaged' '
	new_workdir &&
	run_script --stage-chdir=yes --stage-out=r:r.tar.zst:pack <<<"head -c 2M /dev/urandom >r" &&
	test -s r.tar.zst &&
	printf XXXX | dd of=r.tar.zst bs=1 seek=1000000 conv=notrunc &&
	run_script --stage-in=r.tar.zst::unpack <<<true &&
	job_ended FAILED 66:0 && has_line "error: cannot unpack .*r.tar.zst" "$OUT"
'

test_expect_success 'names in an archive keep their bytes' '
	new_workdir && make_files "d/$(printf "caf\xc3\xa9")" "d/$(printf "cafe\xcc\x81")" &&
	as_user env LC_ALL=C.UTF-8 tar --format=pax -cf a.tar d &&
	run_script --stage-in=a.tar:x:unpack,d --stage-out=none <<<"diff -r d x/d" &&
	job_ended COMPLETED 0:0
'

test_expect_success 'a result with a tab in its name reaches the bucket' '
	new_workdir && as_user mkdir -p store/bucket &&
	run_script --export="ALL,$(local_s3)" --stage-chdir=yes --stage-out=out:s3://bucket/ <<-\EOF &&
		mkdir out; echo 1 >out/plain; echo 2 >"out/$(printf "tab\there")"
	EOF
	job_ended COMPLETED 0:0 &&
	same "$(find store -type f -exec cat {} + | sort | xargs)" "1 2"
'

test_expect_success 'a result that rclone passed over in silence is not counted as returned' '
	new_workdir && as_user mkdir -p store/bucket &&
	write_script bin/rclone <<<"[[ \$* == *\ copy\ * ]] || exec /usr/bin/rclone \"\$@\"" &&
	run_script --export="ALL,$(local_s3),PATH=$PWD/bin:/usr/bin" \
		--stage-chdir=yes --stage-out=r:s3://bucket/ <<<"echo 1 >r" &&
	job_ended FAILED 74:0 && has_line "did not reach s3://bucket" "$OUT"
'

test_expect_success 'a cached input is as fresh as one that is read directly' '
	nfs_start && new_nfs_workdir && write_file ref <<<old &&
	run_script -w n1 -D "$ON_NFS" <<-EOF &&
		srun --stage-in=ref::cache true
		sleep 2; stat ref >/dev/null; echo newer >$PWD/ref
		srun --stage-in=ref::cache cat ref
	EOF
	has_line ^newer "$OUT"
'

test_expect_success 'options that --export-file would drop are refused' '
	new_workdir && make_files in && printf "PATH=/usr/bin:/bin\0" | write_file variables &&
	job_is_refused "export-file would drop" --export-file=variables --stage-in=in --wrap true
'

test_expect_success 'array tasks that append to one staged file all keep their lines in it' '
	new_workdir && write_file summary.csv <<<header &&
	run_script -a 1-6 --stage-in=summary.csv \
		<<<"sleep 1; echo row\$SLURM_ARRAY_TASK_ID >>summary.csv" &&
	same "$(sort summary.csv | xargs)" "header row1 row2 row3 row4 row5 row6" &&
	files_are . summary.csv
'

test_expect_success 'small things in the origin that the script names are staged too' '
	new_workdir && make_files in history.log data/a data/b helper.sh &&
	run_script --stage-in=in <<-\EOF &&
		pwd >where
		cat helper.sh >copy
		find data -type f | wc -l >count
		echo again >>history.log
	EOF
	came_from_scratch where &&
	file_is copy helper.sh && file_is count 2 && file_is history.log history.log again
'

test_expect_success 'empty directories of the origin are in scratch, at any depth' '
	new_workdir && make_files in && as_user mkdir -p results/run1/plots &&
	run_script --stage-in=in <<<"d=\$(echo stolp/1nur/stluser | rev); echo p >\$d/a" &&
	file_is results/run1/plots/a p
'

test_expect_success 'a script that would write to ../ from scratch is refused at submission' '
	new_workdir && make_files run/in && cd run &&
	write_script job <<<"mkdir -p ../output; echo r >../output/r" &&
	job_is_refused "does not lead to the directory above" --stage-in=in job
'

test_expect_success 'clearing out scratch deletes nothing in the origin' '
	new_workdir && make_files in data/a &&
	run_script --stage-in=in,data <<<"rm -rf data/* ./*" &&
	job_ended COMPLETED 0:0 && files_are . in data/a
'

test_done
