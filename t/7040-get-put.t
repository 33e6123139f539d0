#!/bin/bash
test_description='stagehand get and put'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

test_expect_success 'an input that get brings returns only if the job changes it' '
	new_workdir &&
	make_files samples/{1,2} &&
	run_script --stage-chdir=yes <<-\EOF &&
		set -e
		stagehand get samples/1 samples/2
		cat samples/1 >result; echo more >>samples/2
		! stagehand get absent
	EOF
	job_ended COMPLETED 0:0 &&
	files_are . samples/{1,2} result &&
	file_is samples/2 samples/2 more &&
	has_line "returned 2 files" "$OUT"
'

test_expect_success 'put returns a file at once, and a later version replaces it' '
	new_workdir &&
	run_script --stage-chdir=yes <<-\EOF &&
		set -e
		echo 1 | tee a b
		stagehand put a; [[ -e $STAGE_ORIGIN/a && ! -e $STAGE_ORIGIN/b ]]
		echo 2 >a
		[[ $(stagehand put --json | jq .files) == 2 ]]
		echo 3 >a
		! stagehand put absent
	EOF
	job_ended COMPLETED 0:0 &&
	files_are . a b &&
	file_is a 3
'

test_expect_success 'put --at-exit holds however the job ends, with the values of that moment' '
	new_workdir &&
	run_script --stage-scratch <<-\EOF &&
		cd "$STAGE_DIR"
		for name in one two; do name=$name stagehand put --at-exit "\$name.out:kept/"; done
		touch one.out two.out other
		kill -KILL $PPID
	EOF
	files_are . kept/{one,two}.out
'

test_expect_success 'under a plain salloc, put reaches every node' '
	new_workdir &&
	touch_on_each="srun sh -c \"touch \\\$SLURMD_NODENAME\"" &&
	salloc -N2 --stage-chdir=each \
		sh -c "$touch_on_each && stagehand put && ls >$SANDBOX/home/alice/seen" &&
	file_is "$SANDBOX/home/alice/seen" n1 n2
'

test_expect_success 'outside a staged job, get names the option that it needs' '
	test_expect_code 1 as_user stagehand get x 2>said &&
	has_line "[-]-stage-scratch" said
'

test_expect_success 'get with no path, and put with one outside the scratch, exit 2' '
	test_expect_code 2 as_user stagehand get &&
	test_expect_code 2 as_user stagehand put ../x
'

test_done
