#!/bin/bash
test_description='With the calls of Linux 4.18, and no user namespaces'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
gcc -o "$SANDBOX/old-kernel" "$SOURCE_DIR/t/tools/old-kernel.c"
SLURMD_WRAPPER=$SANDBOX/old-kernel cluster_start

new_project() {
	new_nfs_workdir && make_files data/a run/in run/big/x && DISK=$PWD && cd "$ON_NFS/run" || return
}
# examine [WRAPPER]: doctor runs to its end, whatever it finds, and its report is in out.
examine() {
	{ "$@" stagehand doctor >out || true; } && has_line "^(No problem was found|Found [0-9]+ )" out
}

test_expect_success 'a job on the simulated old kernel cannot make a user namespace' '
	test_must_fail srun unshare -U true 2>said && has_line "^unshare: unshare failed" said &&
	as_user unshare -U true
'

test_expect_success '--stage works in a nosuid copy, through which an excluded directory shows' '
	new_project && run_script --stage --stage-exclude=big <<-\EOF &&
		stat -fc %T . big >kinds; findmnt -no VFS-OPTIONS -M $PWD >options
		cat in big/x >out; echo new >big/y; srun cat $PWD/out >again
	EOF
	job_ended COMPLETED 0:0 && has_line "^stagehand: staged .* in place" "$OUT" &&
	has_no_line fuse <(head -1 kinds) && has_line fuse <(tail -1 kinds) &&
	has_line nosuid,nodev options &&
	same "$(xargs <again)" "run/in run/big/x" && file_is "$DISK/run/big/y" new
'

test_expect_success '--stage-data is local and read-only on each node, and says so' '
	new_project && run_script -N2 --stage-data=../data <<-\EOF &&
		srun stat -fc %T ../data >kinds; srun cat ../data/a >seen; touch ../data/lock
	EOF
	has_line "staged the data .* read-only, since n1 cannot make an overlay" "$OUT" &&
	has_line "lock.*Read-only" "$OUT" &&
	same "$(wc -l <kinds)" 2 && has_no_line fuse kinds && same "$(xargs <seen)" "data/a data/a"
'

test_expect_success 'a mount inside an excluded directory shows, as strict as it was, and nosuid' '
	new_workdir && make_files in big/disk/hidden && mount -t tmpfs -o noexec,suid tmpfs big/disk &&
	test_when_finished "umount $PWD/big/disk" && echo mounted >big/disk/file &&
	run_script --stage --stage-exclude=big <<-\EOF &&
		cat big/disk/* >seen
		findmnt -no VFS-OPTIONS -M $PWD/big/disk | tail -1 >options
	EOF
	has_line "^stagehand: staged .* in place" "$OUT" &&
	file_is seen mounted && has_line nosuid,nodev,noexec options
'

test_expect_success 'doctor tells what works on a node where users cannot make overlays' '
	new_workdir && examine "$SANDBOX/old-kernel" &&
	has_line "^note +mounts: .*users cannot make overlays .*--stage works.*read-only" out
'

test_expect_success 'doctor says nothing of mounts on a node that can make them all' '
	new_workdir && examine && has_no_line mounts: out
'

test_expect_success 'the trial mounts of doctor leave nothing in the scratch roots' '
	left=$(find "$CLUSTER/scr" -name "*doctor*") && same "$left" ""
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
