#!/bin/bash
test_description='The nodes of a job share what is staged and what its steps write'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start NodeName=n{1..3}

pause='echo ready; until [ -e $STAGE_ORIGIN/../go.$SLURM_JOB_ID ]; do sleep 0.1; done'
# instead PROGRAM <SCRIPT: for the jobs of the current test.
instead() { write_script "$SANDBOX/home/alice/instead/$1" && test_when_finished "rm $SANDBOX/home/alice/instead/$1"; }
PATH=$SANDBOX/home/alice/instead:$PATH
count_broadcasts() { instead sbcast <<<'echo "$2" >>~/broadcasts; exec /usr/bin/sbcast "$@"' && write_file ~alice/broadcasts </dev/null; }
random_file() { head -c "$2" /dev/urandom | write_file "$1"; }

test_expect_success 'steps that take turns leave what they would have left unstaged' '
	new_workdir && make_files plain/{in,log,d/f} && as_user cp -a plain staged && write_script ~alice/turns <<-\EOF &&
		set -e; on() { srun -N1 -n1 -w $1 bash -ec "$2"; }
		mkdir -m 750 made; seq 30000 >made/big; ln -s $PWD/made/big link; truncate -s 5M holes
		on n2 "cksum <link >sum2; cat holes | cksum >>sum2; mv made moved; ln -sfn moved/big link; chmod 600 in; echo n2 >>in; touch temporary"
		on n3 "cksum <link >sum3; stat -c %a in moved >>sum3; echo n3 >>in; rm temporary; mkdir temporary; seq 50000 >temporary/f"
		srun sh -c "echo \$SLURMD_NODENAME >>log; echo same >same"; sort -o log log
		on n2 "cat in log same; cksum <temporary/f; rm -r temporary" >seen; ls -R >list
	EOF
	run_job -N3 -D plain -o "$PWD/out" ~alice/turns && job_ended COMPLETED 0:0 &&
	run_job -N3 -D staged -o "$PWD/out" --stage-in=. ~alice/turns && cat out && job_ended COMPLETED 0:0 && same_tree plain staged
'

test_expect_success 'each node has its own $TMPDIR, excluded names, and inputs and results with %N' '
	new_workdir && make_files n{1..3}.in common &&
	run_script -N3 --stage-in=%N.in:input,common --stage-exclude=mine --stage-out=result:%N.out <<-\EOF &&
		srun sh -c "echo \$SLURMD_NODENAME | tee \$TMPDIR/t mine >>input"
		srun sh -c "cat input common mine \$TMPDIR/t | xargs >result"
	EOF
	job_ended COMPLETED 0:0 && for node in n{1..3}; do file_is $node.out "$node.in $node common $node $node" || return; done
'

test_expect_success 'ranks that write one file fail the job, and every copy is kept' '
	new_workdir &&
	run_script -N3 --stage-chdir=yes <<<"touch shared; srun sh -c \"printf \\\$SLURM_PROCID | dd of=shared bs=1 seek=\\\$SLURM_PROCID conv=notrunc status=none\"; echo \$? >status" &&
	job_ended FAILED 74:0 && file_is status 74 && has_line "error: .*shared.*STAGE_ORIGIN" "$OUT" && files_are . status shared{,."$JOB".n{2,3}}
'

test_expect_success 'what is large is reached through the origin, and returns as a file' '
	add_config "transfer: {gather: 100K}" && new_workdir &&
	run_script -N3 --stage-chdir=yes --stage-out="kept*,sums,kinds" <<-\EOF &&
		srun sh -c "seq \$SLURM_PROCID 99999 | tee big\$SLURM_PROCID >dropped\$SLURM_PROCID"
		stat -c %F big0 big1 >kinds; for i in 0 1 2; do perl -e "rename q(big$i), q(kept$i)"; done; srun -N1 -n1 -w n3 sh -c "echo 0 >>kept1; cksum kept? >sums"
	EOF
	job_ended COMPLETED 0:0 && file_is kinds "regular file" "symbolic link" && has_line "transfer.gather" "$OUT" &&
	same "$(cksum kept?)" "$(<sums)" && files_are . kept{0..2} sums kinds && same "$(find . -type l -o -name ".stagehand*")" ""
'

test_expect_success 'a large file is not lost if the script moves its link away' '
	add_config "transfer: {gather: 100K}" && new_workdir && as_user mkdir out "$PWD.far" &&
	run_script -N3 --stage-chdir=yes <<-\EOF &&
		srun sh -c "seq 99999 >big\$SLURM_PROCID"; move=$(which mv); $move big1 $STAGE_ORIGIN/out; $move big2 $STAGE_ORIGIN.far
	EOF
	job_ended COMPLETED 0:0 && test ! -L out/big1 && seq 99999 | cmp - out/big1 && seq 99999 | cmp - "$PWD.far/big2" &&
	has_line "1 large file .* kept in" "$OUT"
'

for then in "tar cf all.tar out" "python3 -m tarfile -c all.tar out" "cp -r out copy; srun sh -c \"date >out/\\\$SLURM_PROCID\"; tar cf all.tar -C copy --transform s,^.,out, ."; do
	test_expect_success "a script that would take a link for the file gets the file: ${then%% *}" '
		add_config "transfer: {gather: 100K}" && new_workdir &&
		run_script -N3 --stage-chdir=yes --stage-out=all.tar <<<"mkdir out; srun sh -c \"seq 99999 >out/\\\$SLURM_PROCID\"; $then" &&
		job_ended COMPLETED 0:0 && files_are . all.tar && tar xOf all.tar out/2 | cmp - <(seq 99999)
	'
done

test_expect_success 'also where that is in a substitution, or earlier in a loop' '
	add_config "transfer: {gather: 100K}" && new_workdir && write_script ~alice/rank <<<"seq 99999 >out/\$SLURM_PROCID" &&
	run_script -N3 --stage-chdir=yes --stage-out=list <<<"mkdir out; srun ~/rank; echo \$(find out -type f | sort) >list" &&
	file_is list "out/0 out/1 out/2" &&
	run_script -N3 --stage-chdir=yes --stage-out=2.tar <<<"mkdir out; for i in 1 2; do tar cf \$i.tar out; srun ~/rank; done" &&
	tar xOf 2.tar out/2 | cmp - <(seq 99999)
'

test_expect_success 'and one that merges and removes large files leaves only what it would have left' '
	add_config "transfer: {gather: 100K}" && new_workdir &&
	run_script -N3 --stage-chdir=yes <<<"srun sh -c \"seq 99999 >part\\\$SLURM_PROCID\"; cat part? >all; rm part?" &&
	job_ended COMPLETED 0:0 && files_are . all && same "$(wc -l <all)" 299997
'

test_expect_success 'where the first node has no room for them, the files behind archived links are kept' '
	mount -t tmpfs -o size=4m,mode=755 tmpfs "$CLUSTER/scr/n1" && test_when_finished "umount -l $CLUSTER/scr/n1" && new_workdir &&
	run_script -w n1,n2 --stage-chdir=yes --stage-out=all.tar <<<"srun -N1 -n1 -w n2 sh -c \"seq 999999 >big\"; tar cf all.tar big" &&
	job_ended COMPLETED 0:0 && has_line "warning: n1 has no room" "$OUT" && has_line "1 large file .* kept in" "$OUT" &&
	tar xf all.tar && seq 999999 | cmp - big
'

test_expect_success 'a node that writes alone may send all that transfer.gather allows' '
	add_config "transfer: {gather: 800K}" && new_workdir &&
	run_script -N3 --stage-chdir=yes <<<"srun -N1 -n1 -w n2 sh -c \"seq 99999 >f\"; stat -c %F f >kind" && file_is kind "regular file"
'

test_expect_success 'equal large files are one file, and no other user can read them on their way' '
	add_config "transfer: {gather: 100K}" && new_workdir &&
	run_script -N3 --stage-chdir=yes <<<"srun sh -c \"seq 99999 >same\"; stat -c %a \$STAGE_ORIGIN/.stagehand-steps-* >mode" &&
	job_ended COMPLETED 0:0 && files_are . same mode && file_is mode 700
'

test_expect_success 'a file keeps the group that another node gave it' '
	new_workdir && run_script -w n1,n2 --stage-chdir=yes <<<"srun -N1 -n1 -w n2 sh -c \"mkdir d; touch f; chgrp lab d f; chmod 640 f\"" &&
	same "$(stat -c %G d f | xargs)" "lab lab"
'

test_expect_success 'the nodes share a directory though nothing is to return' '
	new_workdir && make_files in &&
	run_script -N3 --stage-in=in --stage-out=none <<<"echo p >params; srun sh -c \"cat params >r\\\$SLURM_PROCID\"; cp r? \$STAGE_ORIGIN" &&
	job_ended COMPLETED 0:0 && files_are . in r{0..2} && file_is r2 p
'

test_expect_success 'and though the origin cannot be written' '
	new_workdir && as_user mkdir -m 555 origin &&
	run_script -N2 -D origin -o "$PWD/out" --stage-chdir=yes --stage-out="sum:$PWD/" <<<"srun -N1 -n1 -w n2 sh -c \"seq 99999 >f\" && cksum <f >sum" &&
	job_ended COMPLETED 0:0 && file_is sum "$(seq 99999 | cksum)"
'

test_expect_success 'a directory that a node has removed can be made again' '
	new_workdir &&
	run_script -w n1,n2 --stage-chdir=yes <<<"set -e; for i in 1 2; do mkdir work; srun -N1 -n1 -w n2 sh -c \"touch work/t && rm -r work\"; done" &&
	job_ended COMPLETED 0:0
'

test_expect_success 'equal lines add up where the script appends them, and only there' '
	new_workdir && write_script ~alice/equal <<<": >status; : >old; srun sh -c \"echo done >status; echo x >>old; echo x >>new\"" &&
	as_user mkdir plain staged && run_job -N3 -D plain -o "$PWD/out" ~alice/equal &&
	run_job -N3 -D staged -o "$PWD/out" --stage-chdir=yes ~alice/equal && job_ended COMPLETED 0:0 && same_tree plain staged
'

test_expect_success 'a log that is made anew gets all its lines again' '
	new_workdir &&
	run_script -N3 --stage-chdir=yes <<<"for i in 1 2; do srun sh -c \"echo x >>log\"; mv log log\$i; done" &&
	file_is log1 x x x && file_is log2 x x x
'

test_expect_success 'a step does not start with stale files if the process that sends them was killed' '
	new_workdir &&
	submit_script -N2 --stage-chdir=yes <<<"$pause; echo 1 >a; srun echo started" && wait_for_line ^ready &&
	kill -KILL "$(ps -o ppid= -p "$(pgrep -o -f "srun .*stagehand")")" && make_files "../go.$JOB" && wait_job && cat "$OUT" &&
	has_no_line ^started "$OUT" && has_line "error: the process that exchanges files" "$OUT" && file_is a 1
'

test_expect_success 'many steps at once all get their input and give their output' '
	new_workdir &&
	run_script -N3 --stage-chdir=yes <<<"for i in {10..29}; do echo \$i >in\$i; srun --overlap -N1 -n1 -w n\$((i % 2 + 2)) cp in\$i out\$i && cat out\$i >seen\$i & done; wait" &&
	job_ended COMPLETED 0:0 && same "$(cat seen* | xargs)" "$(echo {10..29})"
'

test_expect_success 'what the script removes at once is gone from the node that made it' '
	new_workdir && run_script -w n1,n2 --stage-chdir=yes <<-\EOF &&
		for i in 1 2; do srun -N1 -n1 -w n2 sh -c "mkdir d && echo $i >>d/log && echo $i >>out"; mv out out$i; mv d d$i; done
	EOF
	job_ended COMPLETED 0:0 && files_are . out{1,2} d{1,2}/log && file_is out2 2 && file_is d2/log 2
'

test_expect_success 'a step that is running is not disturbed by the start and end of others' '
	new_workdir && make_files log &&
	run_script -N3 --stage-in=log <<-\EOF &&
		srun -N1 -n1 -w n2 sh -c "exec 3>open; echo 1 >&3; echo slow 1 >>log; touch \$STAGE_ORIGIN/begun; until [ -e go ]; do sleep 0.1; done; echo 2 >&3; echo slow 2 >>log" &
		until [ -e $STAGE_ORIGIN/begun ]; do sleep 0.1; done
		for i in 1 2; do srun -N1 -n1 -w n3 sh -c "echo quick $i >>log"; done
		touch go; srun -N1 -n1 -w n3 true; wait
	EOF
	job_ended COMPLETED 0:0 && file_is open 1 2 && same "$(sort log | xargs)" "log quick 1 quick 2 slow 1 slow 2"
'

test_expect_success 'a cached input goes only to the nodes that lack it, and many files in one call' '
	new_workdir && as_user sh -c "mkdir db; head -c 1M /dev/urandom | split -b 4K - db/; cksum db/* >sums" && count_broadcasts &&
	check() { run_script --stage-in=db::cache,sums "$@" <<<"srun sh -c \"cksum db/* | cmp - sums && readlink db\"" && job_ended COMPLETED 0:0; } &&
	check -w n1,n2 && same "$(wc -l <~alice/broadcasts)" 1 && first=$(grep /n2/ "$OUT") &&
	check -N3 && same "$(wc -l <~alice/broadcasts)" 2 && has_line "^$first$" "$OUT" && has_line "^$CLUSTER/scr/n3/" "$OUT" &&
	check -N3 && same "$(wc -l <~alice/broadcasts)" 2 &&
	check -w n3 && has_line "256 files .* came from the node.s cache" "$OUT"
'

test_expect_success 'where the broadcast fails, nodes read for themselves, and say so' '
	new_workdir && random_file in 1M && instead sbcast <<<"echo broken >&2; exit 1" &&
	run_script -N3 --stage-in=in <<<"cp in made; srun sh -c \"cat in made | cksum\" | uniq -c >seen" && job_ended COMPLETED 0:0 &&
	has_line "warning: .*read them for themselves: .*broken" "$OUT" && has_line "^ *3 $(cat in in | cksum)$" seen
'

test_expect_success 'and so they do where no step can be started, unless the script would then miss their files' '
	new_workdir && make_files in && instead srun <<<"[[ \$* != *stagehand* ]] || exit 1; exec /usr/bin/srun \"\$@\"" &&
	run_script -N2 --stage-in=in --stage-chdir=no <<<"srun sh -c \"cat \\\$STAGE_DIR/in\" >seen" && job_ended COMPLETED 0:0 &&
	has_line "warning: .*cannot be reached" "$OUT" && file_is seen in in &&
	run_script -N2 --stage-in=in <<<"echo started" && job_ended FAILED 66:0 && has_no_line ^started "$OUT"
'

test_expect_success 'the job goes on when its crew is cancelled or signalled' '
	new_workdir &&
	run_script -N2 --stage-chdir=yes <<<"scancel -s TERM \$SLURM_JOB_ID; echo 1 >a; srun cat a >b; scancel -s KILL \$SLURM_JOB_ID.0; srun -N1 -n1 -w n2 cp b c; cat c >d" &&
	job_ended COMPLETED 0:0 && file_is d 1 1
'

test_expect_success 'after scancel, what was gathered and what was not both return once' '
	new_workdir && make_files log &&
	submit_script -N2 --stage-in=log <<<"srun -N1 -n1 -w n2 sh -c \"echo 1 >>log; echo 1 >a\"; srun -N1 -n1 -w n2 sh -c \"echo 2 >b; echo ready; sleep 600\"" &&
	wait_for_line ^ready && scancel "$JOB" && wait_job && files_are . log a b && file_is log log 1
'

test_expect_success 'after scancel, the latest version of a file gets its name, though an older one came first' '
	new_workdir &&
	submit_script -w n1,n2 --stage-chdir=yes <<-\EOF &&
		srun -N1 -n1 -w n2 sh -c "echo 1 >traj"; stagehand put traj
		srun -N1 -n1 -w n2 sh -c "echo 2 >>traj; echo ready; sleep 600"
	EOF
	wait_for_line ^ready && file_is traj 1 && scancel "$JOB" && wait_job && file_is traj 1 2 && files_are . traj
'

test_expect_success 'a checkpoint of another node can be read by the script, and is saved once' '
	new_workdir &&
	run_script -N2 --stage-chdir=yes --stage-checkpoint="state*" --stage-every=1s <<-\EOF &&
		srun -N1 -n1 -w n2 sh -c "echo 1 >log; echo 1 >t; mv t state; until [ -e \$STAGE_ORIGIN/state ]; do sleep 0.1; done; echo 2 | tee -a log >t; mv t state"
		cat state >seen; echo 3 >>log
	EOF
	job_ended COMPLETED 0:0 && files_are . state log seen && file_is state 2 && file_is seen 2 && file_is log 1 2 3
'

test_expect_success 'srun alone reads its inputs once' '
	new_workdir && random_file in 1M && count_broadcasts &&
	srun -N3 -n6 --stage-in=in sh -c "cksum <in >sum\$SLURM_PROCID" 2>said && same "$(wc -l <~alice/broadcasts)" 1 &&
	same "$(cat sum? | uniq -c | xargs)" "6 $(cksum <in)" && has_line "staged the same files on 2 other nodes" said
'

test_expect_success 'under salloc, the shell and the nodes see what the others wrote' '
	new_workdir && make_files in &&
	salloc -N3 --stage-in=in bash -ec "srun sh -c \"cat in >rank\\\$SLURM_PROCID\"; cat rank? >merged; echo edited >in; srun sh -c \"cat in merged rank? | xargs\" | uniq -c >seen" &&
	has_line "^ *3 edited in in in in in in$" seen
'

test_expect_success 'and what the shell or a node has removed or brought back' '
	new_workdir && make_files in && write_script ~alice/shell <<-\EOF &&
		set -e; look() { srun sh -c "ls | xargs" | uniq -c | xargs; }
		srun -N1 -n1 -w n2 touch made brief; look; mv in ../in.$$; mv made ../made.$$; look
		mv ../in.$$ in; mv ../made.$$ made; srun -N1 -n1 -w n2 rm brief; look
	EOF
	salloc -N3 --stage-in=in ~alice/shell >~alice/seen && file_is ~alice/seen "3 brief in made" "3 brief" "3 in made" &&
	wait_until eval "[[ -z \$(squeue -h) ]]" && files_are . in made
'

test_expect_success 'and files and directories that are made again' '
	new_workdir && make_files in && write_script ~alice/shell <<-\EOF &&
		set -e
		for i in 1 2; do
			srun -N1 -n1 -w n2 mkdir d; srun sh -c "echo $i >d/\$SLURM_PROCID"; srun sh -c "cat d/* | xargs" | uniq -c | xargs; rm -r d
		done
	EOF
	salloc -N3 --stage-in=in ~alice/shell >~alice/seen && file_is ~alice/seen "3 1 1 1" "3 2 2 2" &&
	wait_until eval "[[ -z \$(squeue -h) ]]" && files_are . in
'

test_expect_success 'a heterogeneous job has one directory too' '
	new_workdir && random_file in 1M && write_script job <<-\EOF &&
		echo p >params; srun sh -c "cat params >\$SLURMD_NODENAME" : sh -c "cksum <in >>\$SLURMD_NODENAME; cat params >>\$SLURMD_NODENAME"
		cat n1 n2 n3 >all
	EOF
	run_job --stage-in=in -w n1 : -N2 job && file_is all p "$(cksum <in)" p "$(cksum <in)" p && has_no_line "warning|error" "$OUT"
'

# All of the test cluster's nodes are one host, so a launcher's own directory is on each of them.
# A launcher gives its ranks the first node's variables. On a real cluster the scratch has one path on all nodes; here it
# has not, so a rank asks the launcher's helper on its node.
own_node='export $(grep -zE "^(STAGE_DIR|SLURMD_NODENAME)=" /proc/$PPID/environ | xargs -0)'
for launcher in "mpiexec.mpich -launcher slurm -ppn 1" "mpirun.openmpi --mca plm slurm --mca if_base_retain_loopback 1 --mca oob_tcp_if_include lo --map-by node --bind-to none"; do
	# Open MPI 5 cannot start its daemons on loopback alone, staged or not.
	works=NEVER && new_workdir && run_script -N3 <<<"$launcher -n 3 true" 2>/dev/null && [[ $(job_field JobState) == COMPLETED ]] && works=
	for path in "" /usr/bin/; do
		test_expect_success $works "${path}${launcher%% *} finds what the script made, and the script what its ranks wrote" '
			new_workdir && make_files in && add_config "transfer: {bandwidth: 10M, gather: 1M}" && write_script ~alice/rank <<<"$own_node; cd \$STAGE_DIR; head -c 5M /dev/zero >big.\$SLURMD_NODENAME; cat in params >\$SLURMD_NODENAME; pwd >>\$SLURMD_NODENAME" &&
			run_script -N3 --stage-in=in <<<"echo p >params; $path$launcher -n 3 ~/rank; cat n? >all" && job_ended COMPLETED 0:0 && has_no_line warning "$OUT" &&
			same "$(xargs <all)" "$(echo "in p $CLUSTER/scr/n"{1..3}"/$JOB")"
		'
	done
done

test_expect_success 'nodes may have different roots' '
	mkdir -p "$CLUSTER"/{a/n1,b/n2} && use_config <<<"scratch: {roots: [\"$CLUSTER/a/%n\", \"$CLUSTER/b/%n\"], state_dir: $CLUSTER/state-dir}" &&
	new_workdir && random_file in 1M &&
	run_script -w n1,n2 --stage-in=in <<<"ln -s \$PWD/in link; srun -N1 -n1 -w n2 sh -c \"pwd; readlink link; cmp in link\" >seen" &&
	job_ended COMPLETED 0:0 && file_is seen "$CLUSTER/b/n2/$JOB"{,/in}
'

test_expect_success 'a job on one node starts no step' '
	new_workdir && make_files in && run_script -N1 --stage-in=in <<<"srun printenv SLURM_STEP_ID >step" && file_is step 0
'

test_expect_success 'no scratch is left and no node is drained' 'scratch_is_removed && no_node_is_drained'

test_done
