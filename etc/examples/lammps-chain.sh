#!/bin/bash
# A LAMMPS run that goes on from its newest restart file. in.lammps reads that if "restart" is not
# "none", has "restart N state.*.restart" and "dump_modify ... append yes", and ends with "run N upto".
# As without staging, frames that a stopped job wrote after its last restart file are written again.
#SBATCH --job-name=lammps --dependency=singleton --requeue --open-mode=append
#SBATCH --stage-in=in.lammps --stage-checkpoint=state.*.restart --stage-every=15m

newest=$(find . -maxdepth 1 -name 'state.*.restart' | sort -V | tail -n 1)
lmp -in in.lammps -var restart "${newest:-none}" -log none "$@"
