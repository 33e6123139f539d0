#!/bin/bash
test_description='A cluster like those of Compute Canada: $SLURM_TMPDIR, and work under salloc'
. "$(dirname "$0")/sharness.d/setup.bash"
site_start compute-canada LaunchParameters=use_interactive_step

SALLOC='salloc --account=def-alice --time=1:0:0 --gres=gpu:1 --mem=2G'

test_expect_success 'the compute-canada profile installs without a warning, and passes doctor' '
	site_policy_installs
'

test_expect_success 'a script that does its own copying finds a $SLURM_TMPDIR, in silence' '
	new_workdir &&
	make_files data/a &&
	as_user tar cf data.tar data &&
	run_script --account=def-alice --mem=2G <<-\EOF &&
		tar xf data.tar -C "$SLURM_TMPDIR"
		cp "$SLURM_TMPDIR/data/a" result
		echo "$SLURM_TMPDIR" >where
	EOF
	file_is result data/a &&
	came_from_scratch where &&
	has_no_line ^ "$OUT" &&
	scratch_is_removed
'

test_expect_success 'options can unpack into and pack from the $SLURM_TMPDIR of a script' '
	new_workdir &&
	make_files data/a &&
	as_user tar cf data.tar data &&
	run_script --account=def-alice --mem=2G <<-\EOF &&
		#SBATCH --stage-chdir=no --stage-in=data.tar::unpack --stage-out=out:out.tar.gz:pack
		mkdir "$SLURM_TMPDIR/out"
		cp "$SLURM_TMPDIR/data/a" "$SLURM_TMPDIR/out/b"
	EOF
	job_ended COMPLETED 0:0 &&
	same "$(tar xOf out.tar.gz)" data/a
'

test_expect_success 'under salloc, a virtualenv in $SLURM_TMPDIR works and is cleared away' '
	new_workdir &&
	at_terminal "$SALLOC" <<-\EOF &&
		python3 -m venv --without-pip $SLURM_TMPDIR/env && source $SLURM_TMPDIR/env/bin/activate
		python -c "import sys; print(sys.prefix)" >prefix
		exit
	EOF
	has_line "^$CLUSTER/scr/n./[0-9]+/env$" prefix &&
	files_are . prefix &&
	scratch_is_removed
'

test_expect_success 'salloc --stage-in returns the work of its shell, without the virtualenv' '
	new_workdir &&
	write_file train.py <<<"import os; print(os.getcwd())" &&
	at_terminal "$SALLOC --stage-in=train.py" <<-\EOF &&
		python3 -m venv --without-pip $SLURM_TMPDIR/env && source $SLURM_TMPDIR/env/bin/activate
		python train.py >where
		exit
	EOF
	scratch_is_removed &&
	came_from_scratch where &&
	files_are . train.py where
'

test_expect_success 'get and put move files by hand, in a job that asked for no staging' '
	new_workdir &&
	make_files input &&
	at_terminal "$SALLOC" <<-\EOF &&
		stagehand get input && cd $SLURM_TMPDIR && cp input now && pwd >later && touch unwanted
		stagehand put now && stagehand put --at-exit later
		ls $STAGE_ORIGIN >$HOME/meanwhile
		exit
	EOF
	scratch_is_removed &&
	file_is "$SANDBOX/home/alice/meanwhile" input now &&
	came_from_scratch later &&
	files_are . input now later
'

test_expect_success 'the jobs leave no drained node, no scratch and no failed rule' '
	site_is_healthy
'

test_done
