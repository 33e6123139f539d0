#!/bin/bash
test_description='A cluster like Hábrók: a $TMPDIR that is wiped, Lmod, and Hugging Face caches'
. "$(dirname "$0")/sharness.d/setup.bash"

ALICE=$SANDBOX/home/alice LOCAL=$SANDBOX/local APPS=$SANDBOX/apps
install -d -m 1777 "$LOCAL" "$APPS"
install /dev/stdin "$CLUSTER/wipe" <<<"#!/bin/sh"$'\n'"/usr/bin/find $LOCAL -mindepth 1 -delete"
site_start habrok "Epilog=$CLUSTER/wipe" 'NodeName=node1' 'NodeName=v100gpu1 Gres=gpu:v100:2' \
	'NodeName=a100gpu1 Gres=gpu:a100:4' 'PartitionName=regular Nodes=node1 Default=YES' \
	'PartitionName=gpu Nodes=v100gpu1,a100gpu1'

# With what a login there provides.
sbatch() {
	as_user env TMPDIR="$LOCAL" MODULEPATH="$APPS/modules" \
		BASH_ENV=/usr/share/lmod/lmod/init/bash sbatch "$@"
}

# pytorch_module VERSION [CONTAINER]: laid out as by EasyBuild.
pytorch_module() {
	local root=$APPS/software/PyTorch/$1
	as_user mkdir -p "$root/lib/python3.11/site-packages" && add_torch "$root" "${@:2}" &&
		write_file "$APPS/modules/PyTorch/$1.lua" <<-EOF
			local root = "$root"
			setenv("EBROOTPYTORCH", root)
			prepend_path("PYTHONPATH", pathJoin(root, "lib/python3.11/site-packages"))
		EOF
}

test_expect_success 'the habrok profile installs without a warning, and passes doctor' '
	site_policy_installs
'

test_expect_success 'a job with a module and a venv runs, unstaged and staged' '
	pytorch_module 1.12.1-foss-2022a-CUDA-11.7.0 sm_70,sm_80 &&
	pytorch_module 2.1.2-foss-2022b &&
	make_venv "$ALICE/venvs/torch" &&
	new_workdir &&
	write_file train.py <<-\EOF &&
		import os, torch
		print(os.getcwd(), *torch.__path__, file=open("result", "w"))
	EOF
	write_script job.sh <<-\EOF &&
		#SBATCH --gres=gpu:v100:1 --mem=120GB
		module load PyTorch/1.12.1-foss-2022a-CUDA-11.7.0
		source ~/venvs/torch/bin/activate
		python train.py
	EOF
	run_job job.sh &&
	same "$(job_field Partition)" gpu &&
	has_line "^$PWD $APPS/software/PyTorch/1.12.1" result &&
	has_no_line ^ "$OUT" &&
	rm result &&
	run_job --stage-in=train.py job.sh &&
	has_line "^$LOCAL/.* $APPS/software/PyTorch/1.12.1" result
'

test_expect_success 'unedited.sh leaves the same files with and without its --stage line' '
	test_when_finished "cd $PWD" &&
	new_workdir &&
	make_files data/train.csv &&
	as_user mkdir run &&
	cd run &&
	copy_example unedited.sh &&
	write_file train.py <<-\EOF &&
		import sys, torch
		print(open(sys.argv[2]).read(), file=open(sys.argv[4] + "/model", "w"))
	EOF
	as_user cp -a ../run ../plain &&
	sed -i /--stage/d ../plain/unedited.sh &&
	run_job unedited.sh &&
	job_ended COMPLETED 0:0 &&
	has_line "of $PWD in place" "$OUT" &&
	has_line "environment $ALICE/venvs/torch in place" "$OUT" &&
	cd ../plain &&
	run_job unedited.sh &&
	job_ended COMPLETED 0:0 &&
	cp -p ../run/unedited.sh . &&
	test -s results/model.gz &&
	same_tree . ../run
'

test_expect_success 'the CPU-only module draws a warning in a GPU job, and in no other' '
	sed "s/1.12.1-foss-2022a-CUDA-11.7.0/2.1.2-foss-2022b/" job.sh | write_file cpu.sh &&
	run_job cpu.sh &&
	has_line "^stagehand: warning: .*CPU-only" "$OUT" &&
	grep -v SBATCH cpu.sh | write_file regular.sh &&
	run_job -p regular regular.sh &&
	job_ended COMPLETED 0:0 &&
	has_no_line ^ "$OUT"
'

test_expect_success 'a job that is cancelled returns its results before the site wipes the disk' '
	new_workdir &&
	make_files input &&
	submit --stage-in="*" --wrap "pwd >where; echo epoch 1; sleep infinity" &&
	wait_for_line "^epoch 1" &&
	scancel "$JOB" &&
	wait_job &&
	has_line "^$LOCAL/" where &&
	has_line "^epoch 1" "$OUT" &&
	same "$(ls -A "$LOCAL")" ""
'

test_expect_success 'huggingface.sh reads its model on the node, and returns no cache' '
	model=$ALICE/.cache/huggingface/hub/models--gpt2 &&
	write_file "$model/blobs/0a1b" <<<weights &&
	write_file "$model/refs/main" <<<607a &&
	as_user mkdir -p "$model/snapshots/607a" &&
	as_user ln -s ../../blobs/0a1b "$model/snapshots/607a/model.safetensors" &&
	new_workdir &&
	copy_example huggingface.sh &&
	write_file finetune.py <<-\EOF &&
		# A stand-in for transformers, which finds and writes its caches in the same places.
		import os, sys
		from pathlib import Path
		name, output = sys.argv[2], Path(sys.argv[4])
		model = Path(os.environ["HF_HUB_CACHE"], "models--" + name)
		revision = (model / "refs/main").read_text().strip()
		weights = model / "snapshots" / revision / "model.safetensors"
		home = Path(os.environ["HF_HOME"])
		for directory in home, output: directory.mkdir()
		(home / "tokenized.arrow").touch()
		(output / "model").write_text(weights.read_text())
		print("read", weights.resolve())
	EOF
	run_job huggingface.sh &&
	job_ended COMPLETED 0:0 &&
	file_is finetuned/model weights &&
	has_line "^read /" "$OUT" &&
	has_no_line "^read $ALICE" "$OUT" &&
	files_are . huggingface.sh finetune.py finetuned/model
'

test_expect_success 'a cached model outlives the wipe, for the next job on the node' '
	rm -r finetuned &&
	run_job -w "$(job_field NodeList)" huggingface.sh &&
	has_line "from the node.s cache" "$OUT" &&
	file_is finetuned/model weights
'

test_expect_success 'the jobs leave no drained node, no scratch, no record and no failed rule' '
	site_is_healthy &&
	test -d "$SITE_DISK/local/stagehand" &&
	wait_until eval "[[ -z \$(find $SITE_DISK/local/stagehand -name record) ]]"
'

test_done
