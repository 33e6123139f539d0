#!/bin/bash
# A script as people write them, with an absolute path, a ../ and a venv. Only the line with --stage
# is new: the directory and the venv are then on the node's disk, at their usual paths.
#SBATCH --gres=gpu:v100:1 --mem=120GB
#SBATCH --stage --stage-env

module load PyTorch/1.12.1-foss-2022a-CUDA-11.7.0
# shellcheck source=/dev/null
source ~/venvs/torch/bin/activate
cd "$SLURM_SUBMIT_DIR" || exit
mkdir -p results
python train.py --data ../data/train.csv --output "$PWD/results"
gzip -nf results/model
