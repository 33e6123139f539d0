#!/bin/bash
# A trainer that keeps its last two checkpoint directories, and starts from the newest. Each appears
# in the origin whole, and those that the trainer removes go from there too.
#SBATCH --job-name=train --dependency=singleton --requeue --open-mode=append
#SBATCH --stage-chdir=yes --stage-checkpoint=checkpoints --stage-every=15m

exec python3 train.py "$@"
