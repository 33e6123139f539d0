#!/bin/bash
# Training on a partition whose jobs can be preempted. The data set is unpacked once on each node,
# and a requeued job finds its checkpoint and its log where it left them. train.py should resume if
# checkpoint.pt exists, and save by writing another name and renaming it.
#SBATCH --partition=any_gpu --requeue --open-mode=append
#SBATCH --gres=gpu:1 --gpu-arch=auto --mem=16G --time=24:00:00
#SBATCH --stage-in=train.py,~/datasets/images.tar.gz:data:unpack+cache
#SBATCH --stage-checkpoint=checkpoint.pt --stage-every=10m

# shellcheck source=/dev/null
source ~/venvs/torch/bin/activate
python train.py --data data --checkpoint checkpoint.pt >>train.log
