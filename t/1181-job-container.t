#!/bin/bash
test_description='Staging under PrologFlags=Contain, and beside job_container/tmpfs'
. "$(dirname "$0")/sharness.d/setup.bash"

cat >"$CLUSTER/job_container.conf" <<EOF
AutoBasePath=true
NodeName=n1 BasePath=$CLUSTER/private/n1
NodeName=n2 BasePath=$CLUSTER/private/n2
EOF
# The sandbox's own, so that the root that is made there goes with it.
mkdir "$SANDBOX/shm" && mount --bind "$SANDBOX/shm" /dev/shm
start() { cluster_start PrologFlags=Contain JobContainerType=job_container/tmpfs "$@"; }
start

use_roots() { use_config <<<"scratch: {roots: [$1], state_dir: \"$CLUSTER/state-dir/%n\"}"; }
# Nothing but the epilog is left to return its results.
kill_outright() { wait_for_line ^ready && scancel --signal=KILL --full "$JOB" && wait_job; }
MARK=/tmp/${SANDBOX##*/}.mark

test_expect_success 'a job has both a private /tmp and a scratch' '
	new_workdir && make_files input &&
	run_job --stage-in=input --wrap "touch $MARK && cp input result && pwd >where" &&
	job_ended COMPLETED 0:0 &&
	test ! -e "$MARK" &&
	came_from_scratch where &&
	file_is result input
'

test_expect_success 'results return from a job that is killed, on each of its nodes' '
	new_workdir &&
	submit_script -N2 --stage-chdir=each <<-\EOF &&
		srun sh -c "pwd >\$SLURMD_NODENAME"
		echo ready; sleep infinity
	EOF
	kill_outright &&
	file_is n1 "$CLUSTER/scr/n1/$JOB" && file_is n2 "$CLUSTER/scr/n2/$JOB"
'

test_expect_success 'with --stage, the script and its steps share one copy and one private /tmp' '
	new_workdir && make_files input &&
	run_job --stage --wrap "mv input moved && touch $MARK && srun cat moved $MARK >result" &&
	job_ended COMPLETED 0:0 &&
	has_line "in place" "$OUT" &&
	test ! -e "$MARK" &&
	files_are . moved result &&
	file_is result input
'

test_expect_success 'a node that runs no step of a job is staged too' '
	new_workdir &&
	run_job -N2 --stage-chdir=each \
		--wrap "find $CLUSTER/scr/*/\$SLURM_JOB_ID -maxdepth 0 >found" &&
	file_is found "$CLUSTER/scr/n"{1,2}"/$JOB"
'

test_expect_success 'results are kept out of a /tmp that Slurm empties before the epilog' '
	new_workdir &&
	use_roots \$TMPDIR &&
	submit_script -N2 --stage-chdir=each <<-\EOF &&
		srun sh -c "pwd >\$SLURMD_NODENAME"
		echo ready; sleep infinity
	EOF
	kill_outright &&
	has_line "^$CLUSTER/state-dir/n1/" n1 && has_line "^$CLUSTER/state-dir/n2/" n2 &&
	wait_until test ! -e "$(cat n1)"
'

test_expect_success 'results are held outside a /tmp that Slurm empties' '
	new_workdir &&
	use_roots \$TMPDIR &&
	run_job -w n1 --stage-chdir=yes --stage-out=mistaken --wrap "echo kept >result" &&
	has_line "held on n1" "$OUT" &&
	as_user stagehand recover "$JOB" &&
	file_is result kept && gc_on n1
'

test_expect_success 'a scratch from which nothing returns goes in the private /tmp' '
	new_workdir &&
	use_roots \$TMPDIR &&
	run_job --stage-scratch --wrap "touch \$STAGE_DIR/junk && echo \$STAGE_DIR >where" &&
	job_ended COMPLETED 0:0 &&
	file_is where "/tmp/$JOB" &&
	has_no_line error "$OUT"
'

test_expect_success 'what put --at-exit names returns from a killed job with a private /tmp' '
	new_workdir &&
	use_roots \$TMPDIR &&
	submit_script --stage-scratch <<-\EOF &&
		echo kept >$STAGE_DIR/result
		stagehand put --at-exit result
		echo ready; sleep infinity
	EOF
	kill_outright &&
	file_is result kept
'

test_expect_success 'put --at-exit keeps results on the other nodes of a job, and from Python' '
	new_workdir &&
	use_roots \$TMPDIR &&
	write_file work.py <<-\EOF &&
		import os, subprocess
		node = os.environ["SLURMD_NODENAME"]
		print("kept", file=open(os.environ["STAGE_DIR"] + "/" + node, "w"), flush=True)
		subprocess.run(["stagehand", "put", "--at-exit", node], check=True)
	EOF
	submit -N2 --stage-scratch --wrap "srun python3 work.py && echo ready; sleep infinity" &&
	kill_outright &&
	file_is n1 kept && file_is n2 kept
'

test_expect_success 'a put --at-exit that the script did not show fails in a private /tmp' '
	new_workdir &&
	use_roots \$TMPDIR &&
	run_script --stage-scratch <<-\EOF &&
		echo kept >$STAGE_DIR/result
		stagehand put --at-$(echo exit) result
	EOF
	job_ended FAILED 1:0 &&
	has_line "error: /tmp/$JOB is emptied .* name them in --stage-out" "$OUT" &&
	file_is result kept
'

test_expect_success 'a root that jobs cannot see is passed over' '
	new_workdir &&
	ln -s /dev/shm link &&
	use_roots "$PWD/link, /dev/shm, \"$CLUSTER/scr/%n\"" &&
	run_job --stage-chdir=yes --wrap "pwd >where" &&
	came_from_scratch where
'

test_expect_success 'a job is told why it fails when Slurm hides the only root from it' '
	new_workdir &&
	use_roots /dev/shm &&
	run_job --stage-scratch --wrap true &&
	job_ended FAILED 66:0 &&
	has_line "/dev/shm.* Slurm hides from jobs" "$OUT"
'

test_expect_success 'doctor reports a root that Slurm hides from jobs' '
	new_workdir &&
	use_roots /dev/shm &&
	test_expect_code 1 stagehand doctor --skip policy >found &&
	has_line "/dev/shm is not usable: .*job_container/tmpfs" found
'

# From here on, the private /tmp has a disk of its own, and state_dir is on that of slurmd's spool.
test_expect_success "a job fails rather than work in a private /tmp or on slurmd's spool disk" '
	new_workdir &&
	use_roots \$TMPDIR &&
	cluster_stop &&
	sed -i s/private/disk/ "$CLUSTER/job_container.conf" &&
	mkdir "$CLUSTER/disk" && mount -t tmpfs -o mode=755 tmpfs "$CLUSTER/disk" &&
	start FirstJobId=100 &&
	run_job --no-requeue --stage-chdir=yes --wrap "echo started" &&
	job_ended FAILED 66:0 &&
	has_no_line ^started "$OUT" &&
	has_line "error: Slurm empties /tmp on n. .* scratch.roots" "$OUT"
'

test_expect_success 'a job that returns nothing uses a private /tmp that has a disk of its own' '
	new_workdir &&
	use_roots \$TMPDIR &&
	run_job --stage-scratch --wrap "echo \$STAGE_DIR >where" &&
	file_is where "/tmp/$JOB"
'

test_expect_success "doctor reports that results could be kept only on slurmd's spool disk" '
	new_workdir &&
	use_roots \$TMPDIR &&
	test_expect_code 1 stagehand doctor --skip policy >found &&
	has_line "^PROBLEM .* the disk of slurmd.s spool" found
'

test_expect_success 'no scratch is left and no node is drained' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
