#!/bin/bash
test_description='A file that jobs only append to is shared, and each byte arrives once'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
cluster_start

pause='echo ready; until [ -e $STAGE_ORIGIN/go ]; do sleep 0.1; done'
finish() { touch go && wait_job && rm go; }

test_expect_success "an appended file keeps its inode and an outsider's lines, across a put" '
	new_workdir && write_file log <<<0 && inode=$(stat -c %i log) &&
	submit_script --stage-in=log <<<"echo 1 >>log; stagehand put log; echo 3 >>log; $pause" &&
	wait_for_line ^ready && echo 2 >>log && finish &&
	file_is log 0 1 2 3 && files_are . log && same "$(stat -c %i log)" "$inode"
'

test_expect_success 'tasks share an appended file that none of them found, equal lines and all' '
	new_nfs_workdir &&
	run_script -D "$ON_NFS" -a 1-8 --stage-chdir=yes <<<"echo done >>tally" &&
	same "$(uniq -c tally | xargs)" "8 done" && files_are . tally
'

test_expect_success 'tasks share an appended file in a directory that they make' '
	new_workdir &&
	run_script -a 1-6 --stage-chdir=yes <<<"mkdir -p out; echo row >>out/rows" &&
	same "$(uniq -c out/rows | xargs)" "6 row" && files_are . out/rows
'

test_expect_success 'jobs append after a header that only the first of them writes' '
	new_workdir &&
	for i in 1 2; do
		run_script --stage-chdir=yes <<<"[[ -f s ]] || echo head >s; echo $i >>s" || return 1
	done &&
	file_is s head 1 2 && files_are . s
'

test_expect_success "a job does not send its appended lines again after another's" '
	new_workdir && write_file log <<<0 &&
	submit_script --stage-in=log <<<"echo 1 >>log; stagehand put; $pause" &&
	wait_for_line ^ready && echo 2 >>log && finish && file_is log 0 1 2 && files_are . log
'

test_expect_success 'an append heeds the rm and the umask that come before it in the script' '
	new_workdir && as_user truncate -s 65M all &&
	run_script --stage-chdir=yes <<<"rm -f all; echo new >>all; umask 077; echo secret >>keys" &&
	file_is all new && same "$(stat -c %a keys)" 600
'

test_expect_success 'appended bytes that are not lines are not mixed with those of another' '
	new_workdir && make_files data &&
	submit_script -w n1 --stage-in=data <<<"printf mine >>data; $pause" &&
	wait_for_line ^ready && echo theirs >>data && finish &&
	file_is data data theirs && same "$(xargs <"data.$JOB.n1")" "data mine"
'

test_expect_success 'appended lines are not added to a file that was rewritten meanwhile' '
	new_workdir && make_files log &&
	submit_script -w n1 --stage-in=log <<<"echo mine >>log; $pause" &&
	wait_for_line ^ready && echo rewritten >log && finish &&
	file_is log rewritten && file_is "log.$JOB.n1" log mine
'

test_expect_success ONE_CLIENT 'an append that does not fit tears nothing, and comes whole later' '
	new_workdir && mkdir small && mount -t tmpfs -o size=1m,uid=alice tmpfs small &&
	make_files small/log &&
	run_script -w n1 --stage-in=small/log <<<"seq 1000000 >>small/log" &&
	job_ended FAILED 74:0 && file_is small/log small/log &&
	mount -o remount,size=20m small && gc_on n1 &&
	{ echo small/log && seq 1000000; } | cmp - small/log
'

# killed_put CALL N: a line for a job script, whose "put" is killed at the Nth such call.
killed_put() {
	echo "strace -f -qq -o \$TMPDIR/trace -e trace=$1 -e inject=$1:signal=KILL:when=$2" \
		"-E $NO_LEAK_CHECK" \
		"stagehand put log"
}
test_expect_success 'an appended line arrives once, wherever its delivery is killed' '
	for call in write fsync fdatasync unlinkat; do
		for ((count = 1; ; count++)); do
			new_workdir && write_file log <<<0 &&
			run_script --stage-in=log <<-EOF &&
				echo same >>log
				$(killed_put $call $count) || echo killed
				echo more >>log
			EOF
			file_is log 0 same more && files_are . log || return 1
			grep -q ^killed "$OUT" || break
		done
		test "$count" -gt 1 || return 1
	done
'

test_expect_success \
	"a job that takes over a dead one's lock is not taken for it, though its line is the same" '
	new_workdir && write_file log <<<0 &&
	submit_script --stage-in=log <<-EOF &&
		echo same >>log
		$(killed_put fdatasync 1)
		$pause
	EOF
	wait_for_line ^ready && first=$JOB && test -L .stagehand-tmp-lock-* &&
	PATIENCE=120 run_script --stage-in=log <<<"echo same >>log" && file_is log 0 same &&
	JOB=$first finish && file_is log 0 same same && files_are . log
'

test_expect_success 'no scratch is left and no node is drained' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
