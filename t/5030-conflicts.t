#!/bin/bash
test_description='Results whose names are taken'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip --latency-us 500
cluster_start

# The job runs COMMANDS, and then waits for the file "go" in the origin.
start() {
	submit -w n1 --stage-chdir=yes "${@:2}" \
		--wrap "$1; echo ready; until [ -e \$STAGE_ORIGIN/go ]; do sleep 0.1; done" &&
		wait_for_line ^ready
}
finish() { touch go && wait_job && rm go; }

test_expect_success 'a file that was edited while the job ran is kept, whatever its date' '
	new_workdir && make_files input &&
	start "echo job >input; echo job >new" --stage-in=input &&
	write_file input <<<editor && write_file new <<<editor &&
	touch -d 2001-01-01 input new &&
	finish &&
	file_is input editor && file_is "input.$JOB.n1" job &&
	file_is new editor && file_is "new.$JOB.n1" job &&
	has_line "$PWD/new was written by something else.*new.$JOB.n1" "$OUT"
'

test_expect_success 'a result that equals the file at its destination is no conflict' '
	new_workdir &&
	start "echo same >result" &&
	write_file result <<<same &&
	finish &&
	files_are . result
'

test_expect_success 'an older file that the job never saw moves to replaced-JOBID' '
	new_workdir && make_files log sub/log input &&
	touch -d tomorrow log &&
	run_job --stage-in=input --wrap "echo new | tee log sub/log input" &&
	files_are . log sub/log input "replaced-$JOB"/{log,sub/log} &&
	file_is log new && file_is "replaced-$JOB/sub/log" sub/log &&
	has_line "the older $PWD/log is now $PWD/replaced-$JOB/log" "$OUT"
'

test_expect_success 'the flag replace keeps no older version' '
	new_workdir && make_files log &&
	run_job --stage-chdir=yes --stage-out=log::replace --wrap "echo new >log" &&
	files_are . log && file_is log new
'

test_expect_success 'array tasks that change one input at once, on a file server, lose nothing' '
	new_nfs_workdir && make_files state &&
	run_script -D "$ON_NFS" --array=1-8 --stage-in=state <<-\EOF &&
		echo "task $SLURM_ARRAY_TASK_ID" | tee state new >/dev/null
		mkdir out
		for i in {1..10}; do cp new out/$SLURM_ARRAY_TASK_ID.$i; done
		cp new out/shared
		touch "$STAGE_ORIGIN/at.$SLURM_ARRAY_TASK_ID"
		until [[ $(ls "$STAGE_ORIGIN" | grep -c ^at) == 8 ]]; do sleep 0.05; done
	EOF
	job_ended COMPLETED 0:0 &&
	for name in state new out/shared; do
		same "$(cat $name* | sort | xargs)" "$(echo task\ {1..8})" || return 1
	done &&
	same "$(ls out/?.* | wc -l)" 80 &&
	same "$(find . -name ".stagehand*")" ""
'

test_expect_success 'the lock of a job that died while replacing a file is taken over' '
	new_workdir && make_files input &&
	as_user ln -s dead .stagehand-tmp-lock-1ebbae8f5810b65b &&
	run_job --stage-in=input --wrap "echo changed >input" &&
	files_are . input && file_is input changed
'

test_expect_success 'two results with one destination both arrive' '
	new_workdir &&
	run_job --stage-chdir=yes --stage-out="*/log:logs/" \
		--wrap "mkdir a b; echo a >a/log; echo b >b/log" &&
	job_ended COMPLETED 0:0 &&
	same "$(cat logs/* | sort | xargs)" "a b"
'

test_expect_success 'a file and a directory of one name are both kept' '
	new_workdir && make_files was-file &&
	start "mkdir was-file; echo job | tee was-file/x is-dir" &&
	as_user mkdir is-dir &&
	finish &&
	files_are . was-file "was-file.$JOB.n1/x" "is-dir.$JOB.n1"
'

test_expect_success 'a result goes through a link at its destination, keeping the old file' '
	new_workdir && make_files disk/real && as_user ln -s disk/real result &&
	run_job --stage-chdir=yes --wrap "echo new >result" &&
	test -L result && file_is disk/real new &&
	file_is "replaced-$JOB/disk/real" disk/real
'

test_expect_success \
	'a hidden directory that was cut off is cleared, though its name has been taken since' '
	new_workdir && add_config "transfer: {bandwidth: 2M}" &&
	submit_script -w n1 --stage-chdir=yes <<-\EOF &&
		mkdir out; for i in {1..8}; do head -c 1M /dev/urandom >out/$i; done; echo ready $PPID
	EOF
	wait_until eval "compgen -G \".stagehand-tmp-*/1\"" && as_user mkdir out &&
	kill -KILL "$(sed -n "s/^ready //p" "$OUT")" && wait_job && files_are . out/{1..8}
'

test_expect_success 'hundreds of results with one name all arrive, and equal ones once' '
	new_workdir &&
	run_script --stage-chdir=yes --stage-out="*/log:logs/" <<-\EOF &&
		for i in {1..300}; do mkdir $i; echo $((i % 290)) >$i/log; done
	EOF
	job_ended COMPLETED 0:0 && same "$(cat logs/* | sort -n | xargs)" "$(echo {0..289})"
'

test_expect_success 'a file whose writer is killed at the end is reported, and replaces nothing' '
	new_workdir && make_files good &&
	run_script -w n1 --stage-in=good <<-\EOF &&
		(echo -n half; exec sleep 600) >good &
		until grep -q half good; do sleep 0.05; done
	EOF
	has_line "warning: .* good \(by .*\) was still being written" "$OUT" &&
	file_is good good && same "$(cat "good.$JOB.n1")" half
'

test_done
