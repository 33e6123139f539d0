#!/bin/bash
test_description='A cluster like Pitt CSB: Amber, arrays, untyped GPUs and preemption'
. "$(dirname "$0")/sharness.d/setup.bash"
site_start pitt-csb PreemptType=preempt/partition_prio PreemptMode=REQUEUE \
	'NodeName=g1 Gres=gpu:4 Features=gtx1080Ti,C6' \
	'NodeName=g2 Gres=gpu:4 Features=TitanV,Volta,M12,C6' \
	'NodeName=g3 Gres=gpu:4 Features=A100,M12' \
	'PartitionName=dept_gpu Nodes=ALL Default=YES PriorityTier=2' 'PartitionName=any_gpu Nodes=ALL'

ALICE=$SANDBOX/home/alice
# A stand-in, since Amber is not free.
install "$SOURCE_DIR/t/tools/fake-pmemd" "$CLUSTER/bin/pmemd.cuda"
AMBER_INPUTS=(a_md3.in a.prmtop a_md2.rst a.inpcrd)
AMBER='pmemd.cuda -O -i a_md3.in -p a.prmtop -c a_md2.rst -r a_md3.rst -x a_md3.nc'

test_expect_success 'the pitt-csb profile installs without a warning, and passes doctor' '
	site_policy_installs
'

test_expect_success 'a script with its own cp and trap still runs, and strands its restart file' '
	new_workdir &&
	make_files "${AMBER_INPUTS[@]}" &&
	chmod 1777 "$CLUSTER/scr/g1" &&
	run_script -w g1 <<-EOF &&
		#SBATCH --job md3
		#SBATCH --partition=dept_gpu --gres=gpu:1
		mkdir $CLUSTER/scr/g1/\$SLURM_JOB_ID
		cp *.in *.prmtop *_md2.rst *.inpcrd $CLUSTER/scr/g1/\$SLURM_JOB_ID
		cd $CLUSTER/scr/g1/\$SLURM_JOB_ID
		trap "mv *md3.nc \$SLURM_SUBMIT_DIR" EXIT
		$AMBER
	EOF
	job_ended COMPLETED 0:0 &&
	files_are . "${AMBER_INPUTS[@]}" a_md3.nc &&
	rm "$CLUSTER/scr/g1/$JOB/a_md3.rst" &&
	rm -r "$CLUSTER/scr/g1/$JOB"
'

test_expect_success 'with --stage-in, both results of an Amber job return and the scratch goes' '
	new_workdir &&
	make_files "${AMBER_INPUTS[@]}" &&
	run_script <<-EOF &&
		#SBATCH --job md3
		#SBATCH --partition=dept_gpu --gres=gpu:1
		#SBATCH --stage-in=*.in,*.prmtop,*_md2.rst,*.inpcrd
		$AMBER
	EOF
	job_ended COMPLETED 0:0 &&
	same "$(job_field JobName)" md3 &&
	has_line "running in $CLUSTER/scr/g./$JOB$" "$OUT" &&
	files_are . "${AMBER_INPUTS[@]}" a_md3.{nc,rst} &&
	scratch_is_removed
'

test_expect_success 'amber-replicas.sh runs each replica in scratch, and returns its results' '
	new_workdir &&
	copy_example amber-replicas.sh &&
	make_files md3.in system.prmtop rep{1..3}_md2.rst &&
	run_job amber-replicas.sh &&
	job_ended COMPLETED 0:0 &&
	same "$(cat slurm-*.out | grep -c "running in $CLUSTER/scr/")" 3 &&
	files_are . amber-replicas.sh md3.in system.prmtop rep{1..3}_{md2.rst,md3.rst,md3.nc}
'

test_expect_success 'commands-array.sh runs each line in scratch, and returns its results' '
	new_workdir &&
	copy_example commands-array.sh &&
	make_files inputs/{a,b} &&
	as_user mkdir results &&
	write_file commands.txt <<-\EOF &&
		tr a-z A-Z <inputs/a >results/a
		cat inputs/* | wc -l >results/count
		pwd >results/where
	EOF
	run_job --array=1-3 commands-array.sh &&
	job_ended COMPLETED 0:0 &&
	file_is results/a INPUTS/A &&
	file_is results/count 2 &&
	came_from_scratch results/where
'

test_expect_success 'arrays that use GPUs or stage files run 20 at a time' '
	new_workdir &&
	copy_example commands-array.sh &&
	make_files commands.txt inputs/a &&
	submit_held --gres=gpu:1 -a 1-100 --wrap true &&
	same "$(job_field ArrayTaskThrottle)" 20 &&
	submit_held -a 1-100 commands-array.sh &&
	same "$(job_field ArrayTaskThrottle)" 20
'

test_expect_success 'a job with -w a,b and no --mem is warned of both' '
	submit_held -w g1,g2 --gres=gpu:1 --wrap true &&
	has_line "takes all 2 nodes" "$SAID" &&
	has_line "add --mem" "$SAID"
'

test_expect_success 'a job in any_gpu is refused a time of two days' '
	job_is_refused time.max -p any_gpu -t 2-0 --wrap true
'

test_expect_success 'an interactive job is refused a time of one day' '
	test_must_fail srun -t 1-0 true 2>"$SAID" &&
	has_line interactive.max_time "$SAID"
'

test_expect_success 'features still choose the node, with staging too' '
	same "$(srun --gres=gpu:1 -C "C6&M12" printenv SLURMD_NODENAME)" g2 &&
	same "$(srun --gres=gpu:1 -C "C6&M12" --stage-scratch printenv SLURMD_NODENAME)" g2
'

test_expect_success 'an old PyTorch is warned of on the A100, which --gpu-arch=auto avoids' '
	new_workdir &&
	make_venv "$ALICE/venvs/torch" &&
	add_torch "$ALICE/venvs/torch" sm_37,sm_50,sm_60,sm_70 &&
	write_script job.sh <<<"source ~/venvs/torch/bin/activate; python -c \"import torch\"" &&
	run_job --gres=gpu:1 -w g3 job.sh &&
	has_line "warning: .*A100.*too new" "$OUT" &&
	submit_held --gres=gpu:1 --gpu-arch=auto job.sh &&
	same "$(job_field ExcNodeList)" g3
'

test_expect_success 'pytorch-preemptible.sh resumes on another node after preemption' '
	new_workdir &&
	make_files cats/1.jpg dogs/1.jpg &&
	as_user mkdir "$ALICE/datasets" &&
	as_user tar czf "$ALICE/datasets/images.tar.gz" cats dogs &&
	new_workdir &&
	copy_example pytorch-preemptible.sh &&
	write_file train.py <<-\EOF &&
		# A stand-in for training, which waits to be preempted after its first epoch.
		import os, pathlib, signal, sys, torch
		data, checkpoint = map(pathlib.Path, sys.argv[2::2])
		epoch = int(checkpoint.read_text()) + 1 if checkpoint.exists() else 1
		images = len(list(data.glob("*/*.jpg")))
		print("epoch", epoch, images, os.environ["SLURMD_NODENAME"], flush=True)
		pathlib.Path("next.tmp").write_text(f"{epoch}\n")
		os.rename("next.tmp", checkpoint)
		if epoch == 1: print("ready", file=sys.stderr); signal.pause()
	EOF
	submit -w g1 pytorch-preemptible.sh 2>"$SAID" &&
	has_no_line "preemptible:" "$SAID" &&
	same "$(job_field ExcNodeList)" g3 &&
	wait_for_line ^ready &&
	srun -p dept_gpu -w g1 --exclusive --gres=gpu:4 true &&
	file_is checkpoint.pt 1 &&
	scontrol update JobId="$JOB" ReqNodeList=g2 StartTime=now+2 &&
	wait_job &&
	job_ended COMPLETED 0:0 &&
	file_is train.log "epoch 1 2 g1" "epoch 2 2 g2" &&
	files_are . pytorch-preemptible.sh train.py train.log checkpoint.pt
'

test_expect_success 'stagehand gpus shows the model and holder of each GPU' '
	submit -w g3 --gres=gpu:1 -t 60 --wrap "echo ready; sleep infinity" &&
	test_when_finished "scancel $JOB && wait_job $JOB" &&
	wait_for_line ^ready &&
	as_user stagehand gpus dept_gpu >shown &&
	has_line "A100.*sm_80" shown &&
	has_line "1080" shown &&
	has_line alice shown
'

test_expect_success 'the jobs leave no drained node, no scratch and no failed rule' '
	site_is_healthy
'

test_done
