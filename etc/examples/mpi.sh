#!/bin/bash
# Each node gets one copy of the program and its input before its ranks start, and each node's
# results come back. Nodes do not see each other's scratch: give every rank its own output file, and
# put a file that ranks share under $STAGE_ORIGIN.
#SBATCH --nodes=2 --ntasks-per-node=2 --mem=2G --time=1:00:00
#SBATCH --stage-in=solver,mesh.dat

srun --mpi=pmix ./solver mesh.dat
