#!/bin/bash
test_description='Options from sbatch, #SBATCH lines, srun, salloc and the environment'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

for command in sbatch srun salloc; do
	test_expect_success "$command --help lists the options" '
		$command --help >help &&
		has_line "--stage-scratch" help &&
		has_line "--stage-in=" help &&
		has_line "--stage-out=" help &&
		has_line "--stage-exclude=" help &&
		has_line "--stage-chdir=" help &&
		has_line "--gpu-arch=" help
	'
done

test_expect_success 'lists add up across #SBATCH lines and the command line' '
	new_workdir &&
	make_files a b c d e &&
	run_script --stage-in=c --stage-in d --stage-out=two <<-\EOF &&
		#SBATCH --stage-in=a
		#SBATCH --stage-in=b --stage-out=one
		cat ? >one
		touch two three
	EOF
	file_is one a b c d &&
	files_are . a b c d e one two
'

test_expect_success 'the command line overrides a single value from an #SBATCH line' '
	new_workdir &&
	run_script --stage-chdir=no <<-\EOF &&
		#SBATCH --stage-chdir=yes
		pwd -P
	EOF
	has_line "^$PWD$" "$OUT"
'

test_expect_success 'repeated options of srun add up' '
	new_workdir &&
	make_files a b c &&
	same "$(srun --stage-in=a --stage-in=b ls | xargs)" "a b"
'

test_expect_success 'sbatch takes options from the environment' '
	new_workdir &&
	make_files a b c &&
	STAGEHAND_STAGE_IN=a,b STAGEHAND_STAGE_OUT=seen run_job --wrap "cat ? >seen; touch junk" &&
	file_is seen a b &&
	files_are . a b c seen
'

test_expect_success 'srun takes options from the environment' '
	new_workdir &&
	make_files a b c &&
	same "$(STAGEHAND_STAGE_IN="?" STAGEHAND_STAGE_EXCLUDE=b srun ls | xargs)" "a c"
'

test_expect_success 'under salloc, inputs arrive with the first step and results leave at the end' '
	new_workdir &&
	make_files a b &&
	write_script session <<-\EOF &&
		echo $SLURM_JOB_ID >id
		srun sh -c "cd \$STAGE_DIR && cat ? >first"
		srun sh -c "cd \$STAGE_DIR && cp first second"
		test ! -e first
	EOF
	salloc --stage-in=a ./session &&
	wait_job "$(cat id)" &&
	file_is first a &&
	file_is second a &&
	scratch_is_removed
'

test_expect_success 'salloc takes options from the environment' '
	new_workdir &&
	make_files a b &&
	same "$(STAGEHAND_STAGE_IN=b salloc srun sh -c "ls \$STAGE_DIR")" b
'

test_expect_success 'the plan survives --export=NONE' '
	new_workdir &&
	make_files a b &&
	run_job --export=NONE --stage-in=a --wrap "cat ? >from-sbatch" &&
	file_is from-sbatch a &&
	srun --export=NONE --stage-in=b /bin/sh -c "cat ? >from-srun" &&
	file_is from-srun b
'

test_expect_success '--chdir sets the origin for sbatch and for srun' '
	new_workdir &&
	make_files input there/input &&
	run_job --chdir=there --stage-in=input --wrap "cp input from-sbatch" &&
	srun --chdir="$PWD/there" --stage-in=input cp input from-srun &&
	files_are . input there/input there/from-sbatch there/from-srun &&
	file_is there/from-sbatch there/input &&
	file_is there/from-srun there/input
'

test_expect_success 'the abbreviation #SBATCH --job still works' '
	new_workdir &&
	run_script --stage-scratch <<<"#SBATCH --job amber" &&
	same "$(job_field JobName)" amber
'

test_done
