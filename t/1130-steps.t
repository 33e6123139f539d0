#!/bin/bash
test_description='Steps and jobs started from inside a job'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

test_expect_success 'steps share the scratch of their job, and results wait for its end' '
	new_workdir &&
	make_files a b &&
	run_script --stage-in=a --stage-in=b <<-\EOF &&
		set -e
		echo script >>a
		srun sh -c "cat a b >first"
		srun cp first second
		test ! -e $STAGE_ORIGIN/first
	EOF
	job_ended COMPLETED 0:0 &&
	file_is second a script b &&
	same "$(grep -c ^stagehand: "$OUT")" 3
'

test_expect_success 'a step keeps the directory that the script or -D gives it' '
	new_workdir &&
	run_script --stage-chdir=yes <<-\EOF &&
		mkdir one two
		srun -D two touch by-option
		cd one
		srun touch by-cd
	EOF
	files_are . one/by-cd two/by-option
'

test_expect_success 'the options of a step work when its job has no plan' '
	new_workdir &&
	make_files a b &&
	run_script <<-\EOF &&
		set -e
		srun --stage-in=a sh -c "cat ? >first"
		srun --stage-in=b,first sh -c "cat first ? >second"
		test -e second
	EOF
	job_ended COMPLETED 0:0 &&
	file_is second a b &&
	scratch_is_removed
'

test_expect_success 'a step may repeat the options of its job, but other ones are refused' '
	new_workdir &&
	make_files a b &&
	run_script --stage-in=a <<-\EOF &&
		srun --stage-in=a touch same
		! srun --stage-in=b touch different
	EOF
	job_ended COMPLETED 0:0 &&
	has_line "stagehand get" "$OUT" &&
	files_are . a b same
'

# run_nested SBATCH_ARGUMENT...: also waits for the job whose id this one writes to "inner".
run_nested() {
	run_job "$@" && JOB=$(<"$PWD/inner") && wait_job "$JOB" && job_ended COMPLETED 0:0
}

write_script ~alice/report <<<'echo "$(pwd -P) ${STAGE_DIR-unset} ${TMPDIR:-/tmp}" >report'

test_expect_success 'a nested job inherits no plan, and works in the origin' '
	new_workdir &&
	make_files input &&
	run_nested --stage-in=input --wrap "sbatch --parsable ~/report >inner" &&
	file_is report "$PWD unset /tmp"
'

test_expect_success 'a nested job inherits no plan that came from the environment' '
	new_workdir &&
	make_files input &&
	STAGEHAND_STAGE_IN=input run_nested --wrap "sbatch --parsable ~/report >inner" &&
	file_is report "$PWD unset /tmp"
'

test_expect_success 'salloc --no-shell warns that its options reach no step, whose own then work' '
	new_workdir &&
	make_files input &&
	salloc --no-shell --stage-in=input 2>"$SANDBOX/said" &&
	has_line "warning: with --no-shell .* give them to each srun" "$SANDBOX/said" &&
	JOB=$(grep -oP "Granted job allocation \K[0-9]+" "$SANDBOX/said") &&
	srun --jobid="$JOB" --stage-in=input sh -c "pwd >where" &&
	scancel "$JOB" &&
	wait_job &&
	came_from_scratch where
'

test_expect_success 'a nested job stages by its own options alone' '
	new_workdir &&
	make_files a b &&
	run_nested --stage-in=a --wrap "sbatch --parsable --stage-in=b --wrap \"cat ? >seen\" >inner" &&
	file_is seen b &&
	scratch_is_removed
'

test_done
