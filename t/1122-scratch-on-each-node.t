#!/bin/bash
test_description='With --stage-chdir=each, nodes get the same inputs, and then share nothing'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start NodeName=n{1..3}

EACH=--stage-chdir=each
# instead PROGRAM <SCRIPT: for the jobs of the current test.
instead() {
	write_script "$SANDBOX/home/alice/instead/$1" &&
		test_when_finished "rm $SANDBOX/home/alice/instead/$1"
}
PATH=$SANDBOX/home/alice/instead:$PATH
count_broadcasts() {
	instead sbcast <<<'echo "$2" >>~/broadcasts; exec /usr/bin/sbcast "$@"' &&
		write_file ~alice/broadcasts </dev/null
}
refuse_own_steps() { instead srun <<<'[[ $* != *stagehand* ]] || exit 1; exec /usr/bin/srun "$@"'; }
random_file() { head -c "$2" /dev/urandom | write_file "$1"; }

test_expect_success 'every node gets the same modes, times, groups, ACLs, links and holes' '
	new_workdir &&
	make_files in/{f,closed/g} &&
	random_file in/big 3M &&
	as_user sh -e <<-\EOF &&
		cd in
		ln -s big link
		ln big hard
		touch caf$(printf "\351 e\314\201") $(printf %0200d 0)
		mkdir -m 2750 lab; chgrp lab lab; chmod g+s lab
		setfacl -dm u:bob:r ..
		truncate -s 5M holes
		chgrp lab f; setfacl -m u:bob:r f
		setfacl -dm u:bob:r .
		chmod 555 closed
	EOF
	write_script ~alice/describe <<-\EOF &&
		find in -printf "%p %y %m %g %n %T@ %l\n" | sort
		getfacl . in in/f in/big
		cksum in/{big,holes}
		stat -c %b in/holes
	EOF
	run_script -w n1,n2 $EACH --stage-in=in <<<"srun sh -c \"~/describe >\\\$SLURMD_NODENAME\"" &&
	job_ended COMPLETED 0:0 &&
	has_line "^in/closed d 555" n2 &&
	has_line "^user:bob:r" n2 &&
	has_line "^0$" n2 &&
	test_cmp n1 n2 &&
	has_no_line warning "$OUT"
'

test_expect_success 'a node sees what was written on it, and nothing that another node wrote' '
	new_workdir &&
	run_script -w n1,n2,n3 $EACH <<-\EOF &&
		touch script; srun sh -c "touch \$SLURMD_NODENAME"
		srun sh -c "echo \$SLURMD_NODENAME: \$(ls)" | sort >$STAGE_ORIGIN/seen
	EOF
	job_ended COMPLETED 0:0 &&
	file_is seen "n1: n1 script" "n2: n2" "n3: n3" &&
	files_are . seen script n{1..3}
'

test_expect_success 'each node has its own $TMPDIR, excluded names, and paths with %N' '
	new_workdir &&
	make_files n{1..3}.in common &&
	run_script -N3 $EACH --stage-in=%N.in:input,common --stage-exclude=mine \
		--stage-out=result:%N.out <<-\EOF &&
		srun sh -c "echo \$SLURMD_NODENAME | tee \$TMPDIR/t mine >>input"
		srun sh -c "cat input common mine \$TMPDIR/t | xargs >result"
	EOF
	job_ended COMPLETED 0:0 &&
	for node in n{1..3}; do
		file_is $node.out "$node.in $node common $node $node" || return
	done
'

test_expect_success 'ranks that write one file fail the job, and every copy is kept' '
	new_workdir &&
	run_script -N3 $EACH <<<"srun sh -c \"echo \\\$SLURMD_NODENAME >shared\"" &&
	job_ended FAILED 74:0 &&
	has_line "error: .*shared.*STAGE_ORIGIN" "$OUT" &&
	same "$(sort shared* | xargs)" "n1 n2 n3"
'

test_expect_success 'equal files of several nodes are one file' '
	new_workdir &&
	run_script -N3 $EACH <<<"srun sh -c \"seq 99999 >same\"" &&
	job_ended COMPLETED 0:0 &&
	files_are . same
'

test_expect_success 'lines that the nodes append to an input all return' '
	new_workdir &&
	make_files log &&
	run_script -N3 $EACH --stage-in=log <<<"srun sh -c \"echo \\\$SLURMD_NODENAME >>log\"" &&
	job_ended COMPLETED 0:0 &&
	same "$(sort log | xargs)" "log n1 n2 n3" &&
	files_are . log
'

test_expect_success 'a required result may come from any node, and then no node holds its files' '
	new_workdir &&
	run_script -w n1,n2,n3 $EACH --stage-out=far::required <<-\EOF &&
		srun touch junk; srun -N1 -n1 -w n2 touch far
	EOF
	job_ended COMPLETED 0:0 &&
	files_are . far &&
	has_no_line "held|error" "$OUT" &&
	has_line "matched no file on n3; deleted 1 new file" "$OUT" &&
	scratch_is_removed
'

test_expect_success 'in the real directory, a node whose files match no --stage-out holds them' '
	new_workdir &&
	run_script -w n1,n2 --stage-out=result0 <<-\EOF &&
		srun sh -c "touch \$STAGE_DIR/result\$SLURM_PROCID"
	EOF
	job_ended COMPLETED 0:0 &&
	files_are . result0 &&
	has_line "held on n2" "$OUT" &&
	fetch_held_results
'

test_expect_success 'an input that one node has changed returns in that version' '
	new_workdir &&
	make_files data/p{0..2} &&
	run_script -w n1,n2 $EACH --stage-in=data --stage-out=data:results <<-\EOF &&
		srun sh -c "echo new >data/p\$SLURM_PROCID"
	EOF
	job_ended COMPLETED 0:0 &&
	files_are results p{0..2} &&
	same "$(cat results/* | xargs)" "new new data/p2"
'

test_expect_success 'nodes that each pack a part of one archive fail the job, and lose no part' '
	new_workdir &&
	as_user mkdir out &&
	run_script -w n1,n2 $EACH --stage-out=out:o.tar:pack <<-\EOF &&
		srun sh -c "touch out/\$SLURM_PROCID"
	EOF
	job_ended FAILED 74:0 &&
	same "$(cat o.tar* | tar it | grep "[01]" | sort | xargs)" "out/0 out/1"
'

test_expect_success 'one node alone can fill an archive' '
	new_workdir &&
	as_user mkdir out &&
	run_script -w n1,n2 $EACH --stage-out=out:o.tar:pack <<<"srun -N1 -n1 -w n2 touch out/1" &&
	job_ended COMPLETED 0:0 &&
	files_are . o.tar &&
	tar tf o.tar out/1
'

test_expect_success 'a pattern that matches on no node makes each hold its new files' '
	new_workdir &&
	run_script -w n1,n2 $EACH --stage-out="n?.log,*.tyop" <<-\EOF &&
		srun bash -c "touch \$SLURMD_NODENAME.{log,typo}"
	EOF
	has_line "held on n1" "$OUT" &&
	has_line "held on n2" "$OUT" &&
	fetch_held_results
'

test_expect_success 'a file keeps the group that another node gave it' '
	new_workdir &&
	run_script -w n1,n2 --stage-chdir=each <<-\EOF &&
		srun -N1 -n1 -w n2 sh -c "mkdir d; touch f; chgrp lab d f; chmod 640 f"
	EOF
	same "$(stat -c %G d f | xargs)" "lab lab"
'

# read_cached_db SBATCH_ARGUMENT...: every node checks db, and prints where its copy lies.
read_cached_db() {
	run_script $EACH --stage-in=db::cache,sums "$@" <<-\EOF &&
		srun sh -c "cksum db/* | cmp - sums && readlink db"
	EOF
		job_ended COMPLETED 0:0
}

test_expect_success 'a cached input goes only to the nodes that lack it, in one broadcast' '
	new_workdir &&
	as_user mkdir db &&
	as_user sh -c "head -c 1M /dev/urandom | split -b 4K - db/; cksum db/* >sums" &&
	count_broadcasts &&
	read_cached_db -w n1,n2 &&
	same "$(wc -l <~alice/broadcasts)" 1 &&
	first=$(grep /n2/ "$OUT") &&
	read_cached_db -N3 &&
	same "$(wc -l <~alice/broadcasts)" 2 &&
	has_line "^$first$" "$OUT" &&
	has_line "^$CLUSTER/scr/n3/" "$OUT" &&
	read_cached_db -N3 &&
	same "$(wc -l <~alice/broadcasts)" 2 &&
	read_cached_db -w n3 &&
	has_line "256 files .* came from the node.s cache" "$OUT"
'

test_expect_success 'where the broadcast fails, nodes read for themselves, and say so' '
	new_workdir &&
	random_file in 1M &&
	instead sbcast <<<"echo broken >&2; exit 1" &&
	run_script -N3 $EACH --stage-in=in <<<"srun sh -c \"cksum <in\" | uniq -c >seen" &&
	job_ended COMPLETED 0:0 &&
	has_line "warning: .*read them for themselves: .*broken" "$OUT" &&
	has_line "^ *3 $(cksum <in)$" seen
'

test_expect_success 'a node that is sent only a part of the inputs reads them all for itself' '
	new_workdir &&
	random_file in 3M &&
	make_files z/last &&
	instead sbcast <<<"truncate -s 2M \"\$3\"; exec /usr/bin/sbcast \"\$@\"" &&
	run_script -w n1,n2 $EACH --stage-in=in,z <<-\EOF &&
		srun sh -c "cat in z/last | cksum" | uniq -c >seen
	EOF
	job_ended COMPLETED 0:0 &&
	has_line "warning: .*read them for themselves" "$OUT" &&
	has_line "^ *2 $(cat in z/last | cksum)$" seen
'

test_expect_success 'where no step can be started, nodes read the inputs for themselves' '
	new_workdir &&
	make_files in &&
	refuse_own_steps &&
	run_script -N2 --stage-in=in --stage-chdir=no <<<"srun sh -c \"cat \\\$STAGE_DIR/in\" >seen" &&
	job_ended COMPLETED 0:0 &&
	has_line "warning: .*cannot be reached" "$OUT" &&
	file_is seen in in
'

test_expect_success 'where no step can be started, a script that works in scratch does not start' '
	new_workdir &&
	make_files in &&
	refuse_own_steps &&
	run_script -N2 $EACH --stage-in=in <<<"echo started" &&
	job_ended FAILED 66:0 &&
	has_no_line ^started "$OUT"
'

test_expect_success 'where the last step cannot start, the job fails and epilogs return results' '
	new_workdir &&
	instead srun <<<"[ ! -e $PWD/late ] || exit 1; exec /usr/bin/srun \"\$@\"" &&
	run_script -w n1,n2 $EACH <<<"srun -N1 -n1 -w n2 touch far; touch \$STAGE_ORIGIN/late" &&
	job_ended FAILED 74:0 &&
	has_line "left to their epilogs" "$OUT" &&
	files_are . far late
'

test_expect_success 'after scancel, the results of every node return once' '
	new_workdir &&
	make_files log &&
	submit_script -w n1,n2 $EACH --stage-in=log <<-\EOF &&
		touch a; srun -N1 -n1 -w n2 sh -c "echo 1 >>log; touch b; echo ready; sleep 600"
	EOF
	wait_for_line ^ready &&
	scancel "$JOB" &&
	wait_job &&
	files_are . log a b &&
	file_is log log 1
'

test_expect_success 'a script that exits 0 at a warning signal waits for the results of all nodes' '
	new_workdir &&
	as_user mkdir -m 555 closed &&
	submit_script -w n1,n2 $EACH <<-\EOF &&
		srun -N1 -n1 -w n2 touch closed/far
		trap "exit 0" TERM; echo ready; while sleep 0.1; do :; done
	EOF
	wait_for_line ^ready &&
	scancel --batch -s TERM "$JOB" &&
	wait_job &&
	job_ended FAILED 74:0 &&
	fetch_held_results
'

test_expect_success 'a script that exits 0 at scancel leaves far results to epilogs with no error' '
	new_workdir &&
	submit_script -w n1,n2 $EACH <<-\EOF &&
		srun -N1 -n1 -w n2 touch far
		trap "exit 0" TERM; echo ready; while :; do sleep 0.1; done
	EOF
	wait_for_line ^ready &&
	scancel "$JOB" &&
	wait_job &&
	files_are . far &&
	has_no_line "stagehand: error" "$OUT"
'

test_expect_success 'a checkpoint with %N goes back to its own node alone' '
	new_workdir &&
	make_files n{1,2}.cpt &&
	run_script -w n1,n2 $EACH --stage-checkpoint=%N.cpt <<-\EOF &&
		srun sh -c "echo \$SLURMD_NODENAME *.cpt" | sort >$STAGE_ORIGIN/seen
	EOF
	job_ended COMPLETED 0:0 &&
	file_is seen "n1 n1.cpt" "n2 n2.cpt"
'

test_expect_success 'room that a step has used on another node no longer counts as promised' '
	new_workdir &&
	submit_script -w n1,n2 --stage-scratch=9M <<-\EOF &&
		srun sh -c "head -c 5M /dev/urandom >\$STAGE_DIR/f; sleep 600"
	EOF
	test_when_finished "scancel $JOB && wait_job" &&
	wait_until eval "grep -qsE \"used=5[0-9]{6}\" $CLUSTER/scr/n2/.stagehand/$JOB.*/promise"
'

test_expect_success 'an srun outside any job reads its inputs once for all nodes' '
	new_workdir &&
	random_file in 1M &&
	count_broadcasts &&
	srun -N3 -n6 $EACH --stage-in=in sh -c "cksum <in >sum\$SLURM_PROCID" 2>said &&
	same "$(wc -l <~alice/broadcasts)" 1 &&
	same "$(cat sum? | uniq -c | xargs)" "6 $(cksum <in)" &&
	has_line "staged the same files on 2 other nodes" said
'

test_expect_success 'under salloc, every node has the inputs and returns its results at the end' '
	new_workdir &&
	make_files in &&
	salloc -N3 $EACH --stage-in=in srun sh -c "cat in >rank\$SLURM_PROCID" &&
	wait_until eval "[[ -z \$(squeue -h) ]]" &&
	files_are . in rank{0..2} &&
	file_is rank2 in
'

test_expect_success 'each part of a heterogeneous job has the inputs and returns its results' '
	new_workdir &&
	random_file in 1M &&
	write_script job <<<"srun --het-group=0,1 sh -c \"cksum <in >\\\$SLURMD_NODENAME\"" &&
	sbatch --wait -o said $EACH --stage-in=in -w n1 : -N2 job &&
	same "$(cat n1 n2 n3 | uniq -c | xargs)" "3 $(cksum <in)" &&
	has_no_line "warning|error" said
'

# All of the test cluster's nodes are one host, so a launcher's own directory is on each of them.
# A launcher gives its ranks the first node's variables. On a real cluster the scratch has one path
# on all nodes; here it has not, so a rank asks the launcher's helper on its node.
own_node='export $(grep -zE "^(STAGE_DIR|SLURMD_NODENAME)=" /proc/$PPID/environ | xargs -0)'
open_mpi='mpirun.openmpi --mca plm slurm --mca if_base_retain_loopback 1'
open_mpi+=' --mca oob_tcp_if_include lo --map-by node --bind-to none'
for launcher in "mpiexec.mpich -launcher slurm -ppn 1" "$open_mpi"; do
	# Open MPI 5 cannot start its daemons on loopback alone, staged or not.
	works=NEVER && new_workdir && run_script -N3 <<<"$launcher -n 3 true" 2>/dev/null &&
		[[ $(job_field JobState) == COMPLETED ]] && works=
	test_expect_success $works \
		"the ranks of ${launcher%% *} find the inputs, and their results return" '
		new_workdir &&
		make_files in &&
		write_script ~alice/rank <<-EOF &&
			$own_node; cd \$STAGE_DIR; { cat in; pwd; } >\$SLURMD_NODENAME
		EOF
		run_script -N3 $EACH --stage-in=in <<<"$launcher -n 3 ~/rank" &&
		job_ended COMPLETED 0:0 &&
		has_no_line warning "$OUT" &&
		same "$(cat n? | xargs)" "$(echo "in $CLUSTER/scr/n"{1..3}"/$JOB")"
	'
done

test_expect_success 'the nodes of a job may have different scratch roots' '
	mkdir -p "$CLUSTER"/{a/n1,b/n2} &&
	use_config <<-EOF &&
		scratch: {roots: ["$CLUSTER/a/%n", "$CLUSTER/b/%n"], state_dir: $CLUSTER/state-dir}
	EOF
	new_workdir &&
	random_file in 1M &&
	run_script -w n1,n2 $EACH --stage-in=in::cache <<-\EOF &&
		srun -N1 -n1 -w n2 sh -c "pwd; readlink in; cksum <in" >seen
	EOF
	job_ended COMPLETED 0:0 &&
	has_line "^$CLUSTER/b/n2/$JOB$" seen &&
	has_line "^$CLUSTER/b/n2/.stagehand/cache/" seen &&
	has_line "^$(cksum <in)$" seen
'

test_expect_success 'staging a job on one node takes no step' '
	new_workdir &&
	make_files in &&
	run_script -N1 --stage-in=in <<<"srun printenv SLURM_STEP_ID >step" &&
	file_is step 0
'

test_expect_success 'jobs with a scratch on each node leave none and drain no node' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
