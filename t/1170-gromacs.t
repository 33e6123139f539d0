#!/bin/bash
test_description='GROMACS leaves the same files staged as unstaged'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

write_inputs() {
	write_file "$1/topol.top" <<-\EOF &&
		#include "oplsaa.ff/forcefield.itp"
		#include "oplsaa.ff/spce.itp"
		[ system ]
		Water
		[ molecules ]
	EOF
		write_file "$1/md.mdp" <<-\EOF
			nsteps = 40
			dt = 0.002
			coulombtype = reaction-field
			rcoulomb = 0.8
			rvdw = 0.8
			nstxout-compressed = 10
			nstenergy = 10
			nstcalcenergy = 10
			gen-vel = yes
			gen-seed = 1
			ld-seed = 1
		EOF
}

# It rewrites an input (topol.top), and keeps a backup of it under a name of its own choosing.
write_script ~alice/water <<'EOF'
set -e
gmx -quiet solvate -cs spc216 -box 2.1 -o water.gro -p topol.top
gmx -quiet grompp -f md.mdp -c water.gro -p topol.top -o run/md.tpr
gmx -quiet mdrun -nt 1 -reprod -deffnm run/md
EOF

run_gromacs() {
	write_inputs "$1" &&
		as_user mkdir "$1/run" &&
		run_job --chdir="$1" -o "$PWD/$1.out" "${@:2}" ~alice/water &&
		cat "$1.out" &&
		job_ended COMPLETED 0:0
}

test_expect_success 'GROMACS leaves the same files, modes and owners staged as unstaged' '
	run_gromacs unstaged &&
	run_gromacs staged --stage-in="*.top,*.mdp" &&
	has_line "^stagehand: returned [0-9]+ files" staged.out &&
	diff -u <(describe_tree unstaged) <(describe_tree staged)
'

# Logs, checkpoints and mdout.mdp hold the time of day, and md.tpr a few uninitialised bytes.
test_expect_success 'staged topology, coordinates, trajectory and energies match to the byte' '
	test -s staged/run/md.xtc &&
	diff -r -x md.log -x md.cpt -x mdout.mdp -x md.tpr unstaged staged
'

write_script ~alice/resumable <<'EOF'
steps=100000000
[[ -z $SLURM_RESTART_COUNT ]] || steps=100
echo "on $SLURMD_NODENAME"
gmx -quiet mdrun -nt 1 -deffnm md -cpi md.cpt -cpt 0.01 -nsteps $steps &
# mdrun saves its state when it is told to end, and the script waits for that.
trap 'wait; exit' TERM
wait
EOF

test_expect_success 'a GROMACS run that is requeued in the middle resumes on the other node' '
	new_workdir &&
	as_user cp "$OLDPWD/staged/run/md.tpr" . &&
	submit -w n1 --open-mode=append --stage-in=md.tpr --stage-checkpoint=md.cpt \
		--stage-every=1s ~alice/resumable &&
	wait_until test -s md.cpt &&
	requeue_onto n2 &&
	wait_job &&
	job_ended COMPLETED 0:0 &&
	same "$(grep ^on "$OUT" | xargs)" "on n1 on n2" &&
	has_line "continuing from step [1-9]" "$OUT" &&
	has_line "Restarting from checkpoint, appending" md.log &&
	gmx -quiet check -f md.xtc &&
	same "$(ls -A | grep -vE "^(md(_prev)?\.[a-z]+|slurm-.*|\.stagehand-saved-.*)$")" ""
'

test_done
