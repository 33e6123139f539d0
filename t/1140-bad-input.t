#!/bin/bash
test_description='Bad options, inputs and configuration fail the job alone'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

while read -r option cause; do
	test_expect_success "$option is refused at submit time, with its cause" '
		job_is_refused "stagehand: .*$cause" "$option" --wrap true
	'
done <<'EOF'
--stage-in=a:b:optinal unknown flag .optinal
--stage-in=a:b:required unknown flag .required
--stage-in=a:b:optional:more too many colons
--stage-in={a,b has no \}
--stage-in=a:../outside is outside the scratch
--stage-in=a:/absolute is outside the scratch
--stage-out=a::optional unknown flag .optional
--stage-out=../outside is outside the scratch
--stage-out=none,a cannot be combined
--stage-scratch=lots is not a size
--stage-chdir=maybe yes, no or each
--gpu-arch=sm_eighty is not a GPU architecture
EOF

test_expect_success 'a malformed option in an #SBATCH line or a variable is refused' '
	write_script job <<<"#SBATCH --stage-chdir=maybe" &&
	job_is_refused "stagehand: .*maybe" job &&
	STAGEHAND_STAGE_CHDIR=perhaps job_is_refused "stagehand: .*perhaps" --wrap true
'

for command in srun salloc; do
	test_expect_success "$command refuses a malformed option" '
		test_must_fail $command --stage-chdir=maybe touch ran 2>err &&
		has_line "stagehand: .*maybe" err &&
		test ! -e ran
	'
done

# fails_to_start PATTERN SBATCH_ARGUMENT...
fails_to_start() {
	run_job "${@:2}" --wrap "touch $PWD/ran" &&
		job_ended FAILED 66:0 &&
		has_line "^stagehand: .*$1" "$OUT" &&
		test ! -e ran
}

test_expect_success 'a missing input fails the job with 66 before the command runs' '
	new_workdir &&
	make_files present &&
	fails_to_start absent --stage-in=present,absent &&
	files_are . present
'

test_expect_success 'a glob that matches nothing fails every task of srun with 66' '
	new_workdir &&
	test_expect_code 66 srun -N2 -n4 --stage-chdir=each --stage-in="*.absent" touch "$PWD/ran" &&
	test ! -e ran
'

test_expect_success 'an input that the user may not read fails the job with 66' '
	new_workdir &&
	install -m 600 -o bob /dev/null private &&
	fails_to_start "private.*Permission denied" --stage-in=private
'

test_expect_success 'an unset variable in a path fails the job with 66' '
	new_workdir &&
	fails_to_start NOWHERE --stage-in=\$NOWHERE/data
'

test_expect_success 'two inputs with one destination fail the job with 66' '
	new_workdir &&
	make_files one/data two/data &&
	fails_to_start data --stage-in="$PWD/one/data,$PWD/two/data"
'

test_expect_success \
	'on a node that never had good settings, a misspelt key fails a staged job with a hint' '
	new_workdir &&
	printf "scratch:\n  always: false\n  rots: [/scr]\n" >config &&
	use_config <config &&
	rm -f /var/lib/stagehand/settings.* &&
	fails_to_start "stagehand\.yaml:3.*roots" --stage-scratch --no-requeue
'

test_expect_success 'on a node that never had good settings, broken YAML fails staged jobs alone' '
	new_workdir &&
	use_config <<<"scratch: {roots: [" &&
	rm -f /var/lib/stagehand/settings.* &&
	fails_to_start "stagehand\.yaml:[12]" --stage-scratch --no-requeue &&
	run_job --gres=gpu:1 --wrap "touch ran" &&
	job_ended COMPLETED 0:0 &&
	test -e ran
'

test_expect_success 'results return though the configuration breaks while the job runs' '
	new_workdir &&
	submit --stage-chdir=yes --wrap "trap \"\" TERM; touch result; echo ready; sleep infinity" &&
	wait_for_line ^ready &&
	use_config <<<"scratch: {roots: [" &&
	scancel "$JOB" &&
	wait_job &&
	files_are . result
'

test_expect_success 'bad input leaves no scratch and drains no node' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
