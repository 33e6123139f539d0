#!/bin/bash
test_description='What a job is told'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

test_expect_success 'a normal job gets two lines around its own output, and a receipt' '
	new_workdir &&
	make_files a b &&
	run_job -w n1 --stage-in=a,b --wrap "echo working; cp a result" &&
	sed -E -e "s/\([0-9.]+ ?[A-Za-z]+\)/(SIZE)/" -e "s/ in [0-9.]+ s$/ in TIME/" \
		-e "s/[0-9.]+ .iB of/SIZE of/g" "$OUT" >lines &&
	file_is lines \
		"stagehand: staged 2 files (SIZE) into $CLUSTER/scr/n1/$JOB in TIME" \
		working \
		"stagehand: returned 1 file (SIZE) to $PWD in TIME" \
		"stagehand: the job used SIZE of memory and SIZE of scratch"
'

test_expect_success 'messages go to standard error alone' '
	new_workdir &&
	make_files a &&
	srun --stage-in=a sh -c "tee x y <a" >out 2>err &&
	file_is out a &&
	has_line "^stagehand: staged 1 file " err &&
	has_line "^stagehand: returned 2 files " err
'

test_expect_success 'a job that wrote nothing in scratch is pointed to its cd' '
	new_workdir &&
	make_files a &&
	run_job --stage-in=a --wrap "cd \$SLURM_SUBMIT_DIR; touch result" &&
	has_line "^stagehand: returned nothing: .*SLURM_SUBMIT_DIR" "$OUT"
'

test_expect_success 'the closing line counts the new files that --stage-out leaves to be deleted' '
	new_workdir &&
	srun --stage-chdir=yes --stage-out=kept touch kept junk{1..17} 2>err &&
	has_line "^stagehand: returned 1 file .*; deleted 17 new files" err
'

test_expect_success 'an input that matches nothing only warns at submit time' '
	new_workdir &&
	submit --hold --stage-in="*.rst" --wrap "cp later.rst result" 2>err &&
	has_line "stagehand: .*\*\.rst" err &&
	make_files later.rst &&
	scontrol release "$JOB" &&
	wait_job &&
	job_ended COMPLETED 0:0 &&
	file_is result later.rst
'

test_expect_success 'inputs that exist, are optional or depend on the array task draw no warning' '
	new_workdir &&
	make_files a 1.in &&
	submit --hold --array=1 --stage-in=a,absent::optional,%a.in --wrap true 2>err &&
	scancel "$JOB" &&
	test_must_be_empty err
'

test_done
