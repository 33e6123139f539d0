#!/bin/bash
# A GROMACS run that is longer than any job. Submit it again, or queue several at once: each goes on
# from md.cpt, and gets the log, trajectory and energies that were saved with it.
#SBATCH --job-name=md --dependency=singleton --requeue --open-mode=append
#SBATCH --stage-in=md.tpr --stage-checkpoint=md.cpt --stage-every=15m

gmx mdrun -deffnm md -cpi md.cpt "$@" &
# mdrun writes a last checkpoint when the job is told to end, and the script waits for that.
trap 'wait; exit' TERM
wait $!
