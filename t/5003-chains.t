#!/bin/bash
test_description='A chain that is stopped at random ends with the files of one unbroken run'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start KillWait=5

# ./dev twin sets these, for many more chains.
RANDOM=${CHAIN_SEED:-1} ROUNDS=${CHAINS:-1}
# Open MPI would look for ssh, to start a daemon for LAMMPS.
export OMPI_MCA_ess_singleton_isolated=1

by_cancel() { scancel "$JOB" && wait_job && submit "${LEG[@]}"; }
by_time_limit() {
	scontrol update JobId="$JOB" EndTime=now+1 && PATIENCE=90 wait_job && submit "${LEG[@]}"
}
by_preemption() { requeue_onto n$((RANDOM % 2 + 1)); }
# Nothing on the node runs again, and its disk is gone.
by_lost_node() {
	local scratch step processes
	scratch=$(echo "$CLUSTER"/scr/n?/"$JOB") && test -d "$scratch" &&
		step=$(pgrep -u root -f "^slurmstepd: \[$JOB\.batch") && [[ $step =~ ^[1-9][0-9]+$ ]] &&
		processes=$(descendants "$step") && test -n "$processes" || return
	xargs kill -STOP <<<"$processes"
	rm -rf "$CLUSTER/run/stagehand/$JOB".* "$scratch" "${scratch%/*}/.stagehand/$JOB".*
	xargs kill -KILL <<<"$processes"
	wait_job && submit "${LEG[@]}"
}

descendants() {
	local child
	for child in $(pgrep -P "$1"); do echo "$child" && descendants "$child"; done
}

progress() { cksum "$1" 2>/dev/null || true; }
has_moved_on() { [[ $(progress "$1") != "$2" ]] || job_is_over; }

# stop_job GROWING_FILE STOP...: in each way, at a random time after a save.
stop_job() {
	local stop before
	for stop in $(shuf -e --random-source=<(yes "$RANDOM") "${@:2}"); do
		wait_until eval "[[ \$(squeue -h -j $JOB -o %T) == RUNNING ]] || job_is_over" &&
			before=$(progress "$1") &&
			wait_until has_moved_on "$1" "$before" && sleep "0.$((RANDOM % 10))" || return
		if job_is_over; then
			echo "the run ended before it could be stopped $stop" >&2
			cat "$OUT" >&2
			return 1
		fi
		echo "stopping job $JOB $stop" && "$stop" || return
	done
}
ends_well() { PATIENCE=180 wait_job && job_ended COMPLETED 0:0; }
chain() { submit "${LEG[@]}" && stop_job "$@" && ends_well; }

# What a lost node was in the middle of sending stays behind, hidden.
results() {
	(cd "$1" && find . -type f ! -path "./.stagehand-*" ! -path "*/.stagehand-tmp-*" \
		! -name "slurm-*.out" ! -name "*.sh" | sort | xargs cksum)
}

# A signal may strike while a restart file is written. That file is then kept as NAME.JOB.NODE, and
# the job says so. This gives the names that the jobs have told.
cut_off_restarts() {
	local name='state\.[0-9]+\.restart'
	sed -nE "s,.*checkpoint ($name) is saved as .*/(\1\.[0-9]+\.n[12])\, .*while writing it$,\2,p" \
		slurm-*.out
}

# The recipe NAME as it is, and the same script with --stage in place of its options.
recipe() {
	copy_example "$1" && LEG=(--stage-every=1s "$@") &&
		if [[ $STAGING == --stage ]]; then sed -i -E "s/--stage-(in|chdir)=[^ ]*/--stage/" "$1"; fi
}

STOPS=(by_cancel by_preemption by_lost_node)
# Slurm looks at time limits twice a minute, so only a long run of the tests has them.
((ROUNDS == 1)) || STOPS+=(by_time_limit)
STEPS=$((ROUNDS == 1 ? 400 : 1800))

test_expect_success 'the trainer runs to its end unstaged, for the chains to be compared with' '
	new_workdir && unbroken=$PWD && install -o alice "$SOURCE_DIR/t/tools/train.py" . &&
	tmp=$(as_user mktemp -d "$SANDBOX/home/alice/tmp.XXXXXX") &&
	sed "s/sleep(0.03)/sleep(0)/" train.py | TMPDIR=$tmp as_user python3 - $STEPS &&
	test -s train.log
'

for STAGING in --stage-in --stage; do
	for ((round = 0; round < ROUNDS; round++)); do
		test_expect_success "$STAGING: a trainer that rotates its checkpoints ends as if unbroken" '
			new_workdir && install -o alice "$SOURCE_DIR/t/tools/train.py" . &&
			recipe trainer-chain.sh $STEPS &&
			chain train.log "${STOPS[@]}" &&
			diff <(results "$unbroken") <(results .)
		'
	done

	test_expect_success "$STAGING: a chain of GROMACS jobs has every frame once" '
		new_workdir &&
		write_file topol.top <<-\EOF &&
			#include "oplsaa.ff/forcefield.itp"
			#include "oplsaa.ff/spce.itp"
			[ system ]
			water
			[ molecules ]
		EOF
		write_file md.mdp <<-\EOF &&
			nsteps = 99999999
			rcoulomb = 0.9
			rvdw = 0.9
			nstxout-compressed = 10
		EOF
		as_user gmx -quiet solvate -cs spc216 -box 2.2 -o w.gro -p topol.top &&
		as_user gmx -quiet grompp -f md.mdp -c w.gro -o md.tpr -maxwarn 2 &&
		recipe gromacs-chain.sh -nt 1 -cpt 0.01 &&
		submit "${LEG[@]}" && test_when_finished "scancel -u alice" &&
		stop_job md.cpt by_cancel by_preemption by_lost_node &&
		LEG+=(-maxh 0.0005) && stop_job md.cpt by_cancel && ends_well &&
		same "$(grep -c "^Started mdrun" md.log)" 5 &&
		gmx -quiet check -f md.xtc 2>checked && has_no_line "don.t match" checked &&
		steps=$(gmx -quiet dump -cp md.cpt 2>/dev/null | sed -n "s/^step = //p") &&
		((steps > 0)) &&
		frames=$(gmx -quiet dump -f md.xtc 2>/dev/null | grep -oP "step= *\K\d+" | xargs) &&
		same "$frames" "$(seq 0 10 "$steps" | xargs)"
	'

	test_expect_success "$STAGING: a chain of LAMMPS jobs has every frame and restart file" '
		new_workdir &&
		write_file in.lammps <<-\EOF &&
			if "$(is_file(${restart})) == 0" then "lattice fcc 0.8" &
			  "region box block 0 3 0 3 0 3" "create_box 1 box" "create_atoms 1 box" &
			  "mass 1 1" "velocity all create 1.4 1" "pair_style lj/cut 2.5" "pair_coeff 1 1 1 1" &
			  else "read_restart ${restart}"
			fix 1 all nve
			dump 1 all atom 500 dump.atoms
			dump_modify 1 append yes
			restart 500 state.*.restart
			run 7500 upto every 500 "shell sleep 1.1"
		EOF
		recipe lammps-chain.sh -screen none &&
		chain dump.atoms by_cancel by_preemption by_lost_node &&
		frames=$(grep -A1 TIMESTEP dump.atoms | grep -x "[0-9]*" | sort -nu | xargs) &&
		same "$frames" "$(seq 0 500 7500 | xargs)" &&
		cut_off=($(cut_off_restarts)) &&
		((${#cut_off[@]} <= 2)) && # one for each signal
		expected=(in.lammps lammps-chain.sh dump.atoms state.{500..7500..500}.restart) &&
		diff -u <(printf "%s\n" "${expected[@]}" "${cut_off[@]}" | sort) \
			<(ls | grep -vE "^(slurm|previous)-" | sort)
	'
done

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
