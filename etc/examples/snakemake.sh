#!/bin/bash
# Runs the Snakefile in this directory; start it on a login node, or with sbatch. Snakemake writes
# its own job scripts, so the options reach them through the environment. A rule finds the node's
# copy of reference/ as $STAGE_DIR/reference, and its $TMPDIR is on the node's disk.
#SBATCH --mem=1G --time=24:00:00

export STAGEHAND_STAGE_IN=reference::cache
# Snakemake looks for each rule's files in the working directory, so the jobs stay there.
export STAGEHAND_STAGE_CHDIR=no

# From Snakemake 8, replace --cluster with: --executor slurm
snakemake --jobs 20 --cluster 'sbatch --mem=2G --cpus-per-task={threads}' "$@"
