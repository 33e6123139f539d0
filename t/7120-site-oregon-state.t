#!/bin/bash
test_description='A cluster like that of Oregon State: accounts, conda, and a small home on NFS'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start --root-squash && test_set_prereq FUSE
site_start oregon-state 'NodeName=cn-m-1 Gres=gpu:t4:4' 'NodeName=cn-m-2 Gres=gpu:rtx6000:2' \
	'NodeName=dgx2-1 Gres=gpu:v100:16' 'NodeName=dgxh-1 Gres=gpu:h100:8' \
	'PartitionName=soundbendor Nodes=cn-m-1,cn-m-2 Default=YES' 'PartitionName=dgx2 Nodes=dgx2-1' \
	'PartitionName=dgxh Nodes=dgxh-1'

ALICE=$SANDBOX/home/alice

test_expect_success 'the oregon-state profile installs without a warning, and passes doctor' '
	site_policy_installs
'

test_expect_success 'soundbendor takes jobs of up to three days' '
	submit_held -p soundbendor -A soundbendor -t 3-00:00:00 --wrap true &&
	job_is_refused time.max -p soundbendor -A soundbendor -t 3-00:01:00 --wrap true
'

test_expect_success 'soundbendor refuses a job of another account' '
	job_is_refused "use --account=soundbendor" -p soundbendor -A eecs --wrap true
'

test_expect_success 'dgx2 takes jobs with up to four GPUs' '
	submit_held -p dgx2 -A eecs --gres=gpu:4 --wrap true &&
	job_is_refused gpu.max_per_job -p dgx2 -A eecs --gres=gpu:5 --wrap true
'

test_expect_success "a partition that refuses a job's account is dropped from its list" '
	submit_held -p soundbendor,dgx2 -A eecs --gres=gpu:1 --wrap true &&
	same "$(job_field Partition)" dgx2
'

test_expect_success 'a script that activates conda runs on cn-m-1, unstaged and staged' '
	new_workdir &&
	conda_environment audio sm_70,sm_75 &&
	write_file train.py <<-\EOF &&
		import os, torch
		print(os.getcwd(), file=open(os.environ["RESULT"], "w"))
	EOF
	write_script job.sh <<-\EOF &&
		#SBATCH -A soundbendor -p soundbendor -w cn-m-1
		#SBATCH --gres=gpu:1 --mem=8G -t 3-00:00:00 --export=ALL
		source activate audio
		python train.py
	EOF
	RESULT=plain run_job job.sh &&
	file_is plain "$PWD" &&
	has_no_line ^ "$OUT" &&
	RESULT=staged run_job --stage-in=train.py job.sh &&
	file_is staged "$CLUSTER/scr/cn-m-1/$JOB"
'

test_expect_success 'gpu-check tells on which GPUs the conda environment of a script runs' '
	as_user stagehand gpu-check job.sh >shown &&
	has_line "^T4 +sm_75 +ok +soundbendor" shown &&
	has_line "^H100 +sm_90 +mismatch +dgxh" shown
'

test_expect_success 'under --gpu-check=fail, the H100 refuses a conda environment for the T4' '
	run_job -p dgxh -w dgxh-1 --gpu-check=fail job.sh &&
	job_ended FAILED 69:0
'

test_expect_success '--gpu-mem chooses the Quadro over the T4' '
	same "$(srun -A soundbendor --gres=gpu:1 --gpu-mem=20G printenv SLURMD_NODENAME)" cn-m-2
'

test_expect_success 'stagehand gpus shows the GPUs of one partition' '
	as_user stagehand gpus soundbendor >shown &&
	has_line "T4.*sm_75" shown &&
	has_no_line H100 shown
'

test_expect_success FUSE 'results that do not fit in the home are held until there is room' '
	new_nfs_workdir &&
	make_files input &&
	fault quota 1000 &&
	test_when_finished end_faults &&
	run_job -A eecs -p dgx2 -D "$ON_NFS" -o "$ALICE/quota.out" --stage-in=input \
		--wrap "head -c 1M /dev/zero >model" &&
	job_ended FAILED 74:0 &&
	has_line "stagehand recover $JOB" "$ALICE/quota.out" &&
	files_are . input &&
	end_faults &&
	as_user stagehand recover "$JOB" &&
	same "$(wc -c <model)" 1048576 &&
	gc_on "$(job_field NodeList)"
'

# CI=true makes Snakemake look at its jobs every second instead of every ten.
test_expect_success 'snakemake.sh gives each rule the staged reference and a scratch' '
	new_workdir &&
	copy_example snakemake.sh &&
	make_files reference/genome &&
	write_file Snakefile <<-\EOF &&
		rule all:
		    input: "a.txt", "b.txt"
		rule align:
		    output: "{sample}.txt"
		    shell: "cat $STAGE_DIR/reference/genome >{output}; echo $TMPDIR >>{output}"
	EOF
	CI=true SBATCH_PARTITION=dgxh run_job snakemake.sh &&
	job_ended COMPLETED 0:0 &&
	same "$(head -qn 1 a.txt b.txt | xargs)" "reference/genome reference/genome" &&
	came_from_scratch a.txt
'

test_expect_success 'the jobs leave no drained node, no scratch and no failed rule' '
	site_is_healthy
'

test_done
