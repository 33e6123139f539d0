#!/bin/bash
test_description='--stage-exclude'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

test_expect_success 'an exclusion with no slash leaves out inputs of that name at any depth' '
	new_workdir &&
	make_files src/a.c src/a.o src/sub/b.o src/sub/.git/config &&
	srun --stage-in=src --stage-exclude="*.o,.git" find src -type f >found &&
	file_is found src/a.c
'

test_expect_success 'an exclusion with a slash leaves out that place alone' '
	new_workdir &&
	make_files src/build/a src/sub/build/b &&
	srun --stage-in=src --stage-exclude=src/build find src -type f >found &&
	file_is found src/sub/build/b
'

test_expect_success 'excluded results do not return' '
	new_workdir &&
	srun --stage-chdir=yes --stage-exclude="core.*" --stage-exclude=cache \
		sh -c "mkdir -p sub/cache; touch result core.1 sub/core.2 sub/cache/x sub/result" &&
	files_are . result sub/result
'

test_expect_success 'an exclusion also holds inside what --stage-out names' '
	new_workdir &&
	srun --stage-out=out --stage-exclude="*.tmp" \
		sh -c "mkdir \$STAGE_DIR/out; touch \$STAGE_DIR/out/a \$STAGE_DIR/out/a.tmp" &&
	files_are . out/a
'

test_expect_success 'an exclude may use the variables of the job' '
	new_workdir &&
	run_job --stage-chdir=yes --stage-exclude="\$STAGE_DIR/junk" --wrap "touch junk kept" &&
	job_ended COMPLETED 0:0 &&
	files_are . kept
'

test_done
