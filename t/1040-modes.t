#!/bin/bash
test_description='--stage-scratch, --stage-chdir, and the variables of each mode'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

report() {
	run_script -w n1 "$@" <<-\EOF || return
		printf '%s\n' "$(pwd -P)" "$STAGE_DIR" "$STAGE_ORIGIN" "$TMPDIR" "$SLURM_TMPDIR" \
			>"$STAGE_ORIGIN/report"
		test -d "$TMPDIR" && test -w "$TMPDIR"
	EOF
	SCRATCH=$CLUSTER/scr/n1/$JOB
	job_ended COMPLETED 0:0
}

starts_in_scratch() {
	report "$@" && file_is report "$SCRATCH" "$SCRATCH" "$PWD" "$SCRATCH/.tmp" "$SCRATCH/.tmp"
}

starts_in_origin() {
	report "$@" && file_is report "$PWD" "$SCRATCH" "$PWD" "$SCRATCH" "$SCRATCH"
}

test_expect_success 'with --stage-in the job starts in scratch, and TMPDIR is .tmp there' '
	new_workdir &&
	make_files input &&
	starts_in_scratch --stage-in=input
'

test_expect_success 'with --stage-scratch the job stays where it is, and TMPDIR is the scratch' '
	new_workdir &&
	starts_in_origin --stage-scratch
'

test_expect_success '--stage-scratch takes a size as people type it' '
	new_workdir &&
	starts_in_origin --stage-scratch=10mb
'

test_expect_success '--stage-chdir overrides the default either way' '
	new_workdir &&
	make_files input &&
	starts_in_origin --stage-in=input --stage-chdir=no &&
	starts_in_scratch --stage-chdir=yes
'

test_expect_success '--stage-out and --stage-exclude each imply a scratch' '
	new_workdir &&
	starts_in_origin --stage-out=none &&
	starts_in_origin --stage-exclude=core
'

test_expect_success 'PWD names the scratch, also for a program that is not a shell' '
	new_workdir &&
	srun --stage-chdir=yes printenv PWD STAGE_DIR >out &&
	same "$(sed -n 1p out)" "$(sed -n 2p out)"
'

test_expect_success 'the top-level directories of the origin exist in scratch, empty' '
	new_workdir &&
	make_files input logs/old data/deep/x &&
	run_job --stage-in=input \
		--wrap "find \$(echo sgol atad | rev) -mindepth 1 >found && echo new >logs/new" &&
	job_ended COMPLETED 0:0 &&
	test_must_be_empty found &&
	files_are . input found logs/old logs/new data/deep/x
'

test_expect_success 'with --stage-chdir=no, inputs are in STAGE_DIR and nothing returns' '
	new_workdir &&
	make_files input &&
	srun --stage-in=input --stage-chdir=no sh -c "cd \$STAGE_DIR && cp input result" &&
	files_are . input &&
	scratch_is_removed
'

test_expect_success 'with --stage-chdir=no, what --stage-out names returns' '
	new_workdir &&
	srun --stage-out=result sh -c "touch \$TMPDIR/result \$TMPDIR/junk" &&
	files_are . result
'

test_expect_success 'scratch is private to its user' '
	new_workdir &&
	same "$(srun --stage-scratch sh -c "stat -c \"%U %a\" \$STAGE_DIR")" "alice 700"
'

test_expect_success 'scratch is removed whatever its modes, and a link out of it is not followed' '
	new_workdir &&
	make_files precious/data &&
	run_script --stage-scratch <<-\EOF &&
		cd $STAGE_DIR
		ln -s $STAGE_ORIGIN/precious link
		mkdir -p locked/deep
		touch locked/deep/leftover
		chmod 0 locked/deep locked
	EOF
	job_ended COMPLETED 0:0 &&
	wait_until eval "! find $CLUSTER/scr -name leftover | grep ." &&
	scratch_is_removed &&
	files_are . precious/data
'

test_done
