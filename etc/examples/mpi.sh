#!/bin/bash
# The first node reads the program and its input once, and sends them to the others. After srun, the
# script can read what every rank wrote. During it, nodes do not see each other's files: give every
# rank its own output file, and put a file that ranks share under $STAGE_ORIGIN.
#SBATCH --nodes=2 --ntasks-per-node=2 --mem=2G --time=1:00:00
#SBATCH --stage-in=solver,mesh.dat

srun --mpi=pmix ./solver mesh.dat
