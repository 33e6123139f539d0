#!/bin/bash
# The first node reads the program and its input once, and sends them to the others. Each node then
# works in a scratch of its own, and the results of all return at the end. So give every rank its own
# output file, and put a file that ranks share, or that the script reads afterwards, under $STAGE_ORIGIN.
#SBATCH --nodes=2 --ntasks-per-node=2 --mem=2G --time=1:00:00
#SBATCH --stage-in=solver,mesh.dat --stage-chdir=each

srun --mpi=pmix ./solver mesh.dat
