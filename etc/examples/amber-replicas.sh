#!/bin/bash
# Three replicas of an Amber run. Each task gets its own restart file (%a is the task's index), and
# its trajectory and new restart file come back however it ends.
#SBATCH --array=1-3
#SBATCH --gres=gpu:1 --mem=4G --time=24:00:00
#SBATCH --stage-in=md3.in,system.prmtop,rep%a_md2.rst

replica=rep$SLURM_ARRAY_TASK_ID
pmemd.cuda -O -i md3.in -p system.prmtop -c "${replica}_md2.rst" \
  -r "${replica}_md3.rst" -x "${replica}_md3.nc"
