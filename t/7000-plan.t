#!/bin/bash
test_description='stagehand plan'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start 'NodeName=n1 Gres=gpu:2 Features=TitanV' 'NodeName=n2 Gres=gpu:a100:2' \
	'PartitionName=main Nodes=ALL Default=YES' 'PartitionName=old Nodes=n1'

REPORT=$SANDBOX/report
plan() { as_user stagehand plan "$@" >"$REPORT"; }
reports() { same "$(jq -r "$1" "$REPORT" | paste -sd' ')" "$2"; }
finds() { test_expect_code 1 plan --json "${@:2}" && reports '.findings[].kind' "$1"; }
job() { printf '%s\n' "$@" | write_script job.sh; }

# All cases but the last two plan in this directory.
make_files a.in data/x data/y.log ../far

test_expect_success 'plan shows what goes where, with sizes, and writes nothing' '
	before=$(describe_tree "$SANDBOX/home"; describe_tree "$CLUSTER/scr") &&
	plan --stage-in="*.in,a.*,data:d:cache,../far" --stage-exclude="*.log" &&
	has_line "^Inputs: 3 files \(19 B\)$" "$REPORT" &&
	has_line "^  data -> .STAGE_DIR/d  1 file \(7 B\)  \[cache\]$" "$REPORT" &&
	same "$(grep -c "a.in ->" "$REPORT")" 1 &&
	has_line "starts in scratch" "$REPORT" &&
	has_line "^Returns: every new or changed file" "$REPORT" &&
	same "$(describe_tree "$SANDBOX/home"; describe_tree "$CLUSTER/scr")" "$before"
'

test_expect_success 'the real job gets the files that the plan names' '
	job "#SBATCH --stage-in=*.in,data/x:y,../far" \
		"find \$STAGE_DIR -type f -printf \"%P\\n\" | sort" &&
	plan --json job.sh &&
	run_job job.sh &&
	has_line "^y$" "$OUT" &&
	reports "[.inputs[].destination[11:]] | sort[]" "$(grep -v ^stagehand: "$OUT" | xargs)"
'

test_expect_success 'the mode and the results that plan reports follow the options' '
	plan --json &&
	reports .scratch false &&
	plan --json --stage-scratch &&
	reports ".scratch, .chdir, .returns" "true false nothing" &&
	plan --json --stage-scratch=4gb &&
	reports .scratch_bytes 4294967296 &&
	plan --json --stage-in=a.in --stage-out=none &&
	reports .returns nothing &&
	plan --json --stage-out="*.nc:out-%j/:required" &&
	reports ".returns, .results[].destination, .results[].flags[]" "listed $PWD/out-JOBID/ required"
'

test_expect_success 'lists add up over environment, script and command line; a last value wins' '
	job "#SBATCH --stage-in data/x --stage-every=5m" &&
	STAGEHAND_STAGE_IN=a.in STAGEHAND_STAGE_EVERY=1m plan --json --stage-in=data/y.log job.sh &&
	reports ".inputs[].source, .checkpoint_seconds" "a.in data/x data/y.log 300" &&
	plan --json --stage-every=7m job.sh &&
	reports .checkpoint_seconds 420
'

test_expect_success 'plan uses the directory, name and first array index of the script' '
	make_files sub/md-03 sub/md-04 sub/state.ckpt &&
	job "#SBATCH -D sub --job md -a 3-9%2" "#SBATCH --stage-in=%x-%2a --stage-checkpoint=*.ckpt" &&
	plan --json job.sh &&
	reports ".origin, .inputs[].source, .restored[].source" "$PWD/sub md-03 state.ckpt" &&
	plan --json --array=4 job.sh &&
	reports ".inputs[].source" md-04
'

test_expect_success 'plan finds a --chdir to a directory that does not exist' '
	finds "origin input" --chdir=nowhere --stage-in=a.in
'

test_expect_success 'an input whose name only the job can know has no size, and is no finding' '
	plan --json --stage-in="in-%j,\$SLURM_PROCID" &&
	reports ".inputs[] | .source, .bytes" "in-JOBID null \$SLURM_PROCID null"
'

test_expect_success 'plan finds every pattern that matches nothing, unless it is optional' '
	finds "input input" --stage-in="*.rst,a.in,typo,extra::optional" &&
	reports ".notes[].kind, .files" "optional 1"
'

test_expect_success 'plan finds a result whose destination has a variable that is not set' '
	finds result --stage-out="x:\$NOT_SET/x"
'

test_expect_success 'plan finds two inputs with one destination' '
	finds listing --stage-in=a.in:x,data/x:x &&
	has_line "another place" "$REPORT"
'

test_expect_success 'plan finds a cd to the submit directory, only where it does harm' '
	job "cd \"\${SLURM_SUBMIT_DIR}\" || exit" &&
	finds leaves-scratch --stage-in=a.in job.sh &&
	plan --stage-scratch job.sh &&
	job "# cd \$SLURM_SUBMIT_DIR" "(cd \$SLURM_SUBMIT_DIR && git log)" &&
	plan --stage-in=a.in job.sh &&
	job "cd \$SLURM_SUBMIT_DIR" "cd \$STAGE_DIR" &&
	plan --stage-in=a.in job.sh
'

test_expect_success 'plan reads a script with CRLF or a BOM, and says why sbatch refuses it' '
	printf "#!/bin/bash\r\n#SBATCH --stage-in=a.in\r\n" | write_file crlf.sh &&
	printf "\357\273\277#!/bin/bash\n#SBATCH\t--stage-in=a.in\n" | write_file bom.sh &&
	test_must_fail sbatch crlf.sh &&
	finds crlf crlf.sh &&
	reports .files 1 &&
	test_must_fail sbatch bom.sh &&
	finds byte-order-mark bom.sh &&
	reports .files 1
'

test_expect_success 'plan exits 2 on a script in UTF-16, and names the encoding' '
	job "#SBATCH --stage-in=a.in" &&
	iconv -t utf-16 job.sh | write_file wide.sh &&
	test_expect_code 2 plan wide.sh 2>err &&
	has_line UTF-16 err
'

test_expect_success 'plan finds #SBATCH lines that sbatch would ignore' '
	job " #SBATCH --stage-scratch" "set -e" "#SBATCH --stage-in=a.in" "#SBATCH --mem=1" &&
	finds "ignored-directive ignored-directive" job.sh &&
	has_line "line 4: .*after the first command" "$REPORT" &&
	reports .scratch false
'

test_expect_success 'an #SBATCH line in a here-document is no finding' '
	job "sbatch <<END" "#SBATCH --stage-in=a.in" END &&
	plan job.sh
'

test_expect_success 'plan finds an en dash that stands for the two hyphens of an option' '
	job "#SBATCH –stage-in=a.in" && finds typography job.sh
'

test_expect_success 'plan exits 2 on a list that a space cuts short, with its line' '
	job "#SBATCH --stage-in=a.in, data" && test_expect_code 2 plan job.sh 2>err &&
	has_line "line 2: a space ends" err
'

test_expect_success 'plan exits 2 on a malformed option, wherever it is' '
	test_expect_code 2 plan --stage-every=soon &&
	test_expect_code 2 as_user env STAGEHAND_GPU_ARCH=fast stagehand plan &&
	job "#SBATCH --stagein=a.in" &&
	test_expect_code 2 plan job.sh 2>err &&
	has_line "job.sh: .*nearest is --stage-in" err
'

test_expect_success "plan takes no option of Slurm's own for a misspelt one" '
	job "#SBATCH --gpu-bind=closest" && plan job.sh
'

test_expect_success 'plan exits 2 on a script that does not exist' '
	test_expect_code 2 plan missing.sh
'

test_expect_success 'plan holds software against the GPU type, features and partition asked for' '
	torch_environment volta sm_60,sm_70 &&
	job "#SBATCH --gres=gpu:1" "source volta/bin/activate" "python train.py" &&
	finds gpu --gres=gpu:a100:1 job.sh && has_line "A100.*too new" "$REPORT" &&
	finds gpu --partition=main job.sh &&
	plan --partition=main --gpu-arch=sm_70 job.sh &&
	plan --partition=old job.sh &&
	plan --constraint=TitanV job.sh
'

test_expect_success 'plan holds --gpu-arch against the GPU type and partition asked for' '
	finds gpu --gpu-arch=sm_80 --gpus=1 --partition=old &&
	plan --gpu-arch=sm_80 --gpus=1 --partition=old,main &&
	finds gpu --gpu-arch=sm_80 --gpus=h100:1
'

test_expect_success 'plan shows archives and objects without opening them' '
	new_workdir && make_files a.tgz b.tgz &&
	as_user stagehand plan --stage-in="*.tgz:data:unpack,s3://lab/set" \
		--stage-out=out:out.zip:pack >shown &&
	has_line unpack shown && has_line s3://lab/set shown && has_line out.zip shown
'

test_expect_success 'plan finds a plain --stage that sbatch would ignore' '
	new_workdir && job true "#SBATCH --stage" &&
	test_expect_code 1 plan job.sh && has_line "after the first command" "$REPORT"
'

test_done
