#!/bin/bash
# Each task runs one line of commands.txt, in a scratch of its own:
#   sbatch --array=1-$(wc -l <commands.txt) commands-array.sh
# The tasks on a node share one read-only copy of inputs/.
#SBATCH --mem=2G --time=1:00:00
#SBATCH --stage-in=commands.txt,inputs::cache

bash -c "$(sed -n "${SLURM_ARRAY_TASK_ID:?submit this with --array}p" commands.txt)"
