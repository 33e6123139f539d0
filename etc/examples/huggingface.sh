#!/bin/bash
# Reads a model from the node's disk. Download it once beforehand, to ~/.cache/huggingface.
#SBATCH --gres=gpu:1 --mem=16G --time=4:00:00
#SBATCH --stage-in=finetune.py,~/.cache/huggingface/hub/models--gpt2:hub/:cache

# A cached input is read-only, so nothing can be downloaded into it.
export HF_HUB_CACHE=$STAGE_DIR/hub HF_HUB_OFFLINE=1
# The other caches go in $TMPDIR, which does not come back to fill the home directory.
export HF_HOME=$TMPDIR/huggingface

# shellcheck source=/dev/null
source ~/venvs/torch/bin/activate
python finetune.py --model gpt2 --output finetuned
