#!/bin/bash
test_description='--stage-out, and what returns without it'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

# stage_out VALUE PATH...: runs a job that writes these files, in a directory that holds "input".
stage_out() {
	new_workdir &&
		make_files input &&
		run_script --stage-in=input --stage-out="$1" <<-EOF
			for path in ${*:2}; do mkdir -p \$(dirname \$path) && echo \$path >\$path; done
		EOF
}

test_expect_success 'new and changed files return, and nothing else is touched' '
	new_workdir &&
	make_files kept changed deleted &&
	before=$(stat -c "%i %z" kept) &&
	run_script --stage-in=kept,changed,deleted <<-\EOF &&
		echo more >>changed
		rm deleted
		mkdir -p new/deep
		touch new/deep/file .hidden $TMPDIR/temporary
	EOF
	job_ended COMPLETED 0:0 &&
	files_are . kept changed deleted new/deep/file .hidden &&
	file_is changed changed more &&
	same "$(stat -c "%i %z" kept)" "$before"
'

test_expect_success 'an input that is rewritten at once with the same size returns' '
	new_workdir &&
	make_files aaaa &&
	srun --stage-in=aaaa sh -c "echo bbbb >aaaa" &&
	file_is aaaa bbbb
'

test_expect_success 'a result belongs to the user and keeps its mode and modification time' '
	new_workdir &&
	srun --stage-chdir=yes sh -c "touch -d @1000000000 result; chmod 741 result" &&
	same "$(stat -c "%U %a %Y" result)" "alice 741 1000000000"
'

test_expect_success 'a changed input from elsewhere returns to the origin, not to its source' '
	new_workdir &&
	make_files far/table job/unused &&
	cd job &&
	srun --stage-in=../far/table sh -c "echo more >>table" &&
	file_is table far/table more &&
	file_is ../far/table far/table
'

test_expect_success 'only what --stage-out names returns, matched when the job ends' '
	stage_out "*.nc,logs,**/*.rst" a.nc b.nc junk logs/deep/x run/1/a.rst run/1/junk &&
	job_ended COMPLETED 0:0 &&
	files_are . input a.nc b.nc logs/deep/x run/1/a.rst
'

test_expect_success 'SRC:DEST renames a result, or puts it in a directory that is created' '
	stage_out "a:final-%j,b:into/,*.nc:traj" a b c.nc &&
	files_are . input "final-$JOB" into/b traj/c.nc &&
	file_is "final-$JOB" a
'

test_expect_success 'a DEST may be absolute or under ~' '
	stage_out "a:$SANDBOX/home/alice/absolute/,b:~/tilde/" a b &&
	files_are . input &&
	file_is ~alice/absolute/a a &&
	file_is ~alice/tilde/b b
'

test_expect_success '--stage-out=none returns nothing, and scratch is removed' '
	stage_out none a b &&
	job_ended COMPLETED 0:0 &&
	files_are . input &&
	scratch_is_removed
'

test_expect_success 'a required result that exists returns like any other' '
	stage_out a::required a &&
	job_ended COMPLETED 0:0 &&
	files_are . input a
'

test_expect_success 'a missing result that is not required does not fail the job' '
	stage_out a,absent a &&
	job_ended COMPLETED 0:0 &&
	files_are . input a
'

test_expect_success 'a missing required result fails the job with 74, and the rest returns' '
	stage_out a,absent::required a &&
	job_ended FAILED 74:0 &&
	has_line "^stagehand: .*absent" "$OUT" &&
	files_are . input a
'

test_expect_success 'the exit code of a job wins over the 74 of a missing result, which is told' '
	new_workdir &&
	run_job --stage-out=absent::required --wrap "exit 3" &&
	job_ended FAILED 3:0 &&
	has_line "^stagehand: .*absent" "$OUT"
'

test_expect_success 'the output file of Slurm is never replaced by a copy from scratch' '
	new_workdir &&
	run_job --stage-chdir=yes --wrap "echo live; echo stale >slurm-\$SLURM_JOB_ID.out" &&
	has_line ^live "$OUT" &&
	has_no_line ^stale "$OUT"
'

test_done
