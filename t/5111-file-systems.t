#!/bin/bash
test_description='File servers with striping, whole seconds, false links and tape; mounts that go'
. "$(dirname "$0")/sharness.d/setup.bash"
mkdir -p "$NFS_CONTROL" && fault striped
nfs_start_or_skip
cluster_start

new_project() {
	new_nfs_workdir && make_files data/a run/in && DISK=$PWD/run && cd "$ON_NFS/run" || return
}
server_has() { fault "$1" && test_when_finished "rm -f $NFS_CONTROL/$1"; }
attribute() {
	as_user python3 -c 'import os, sys; print(os.getxattr(*sys.argv[1:]).decode())' "$@"
}
# As lfs setstripe does it: before the file is first opened.
make_striped() {
	as_user python3 -c 'import os, sys; os.mknod(sys.argv[1], 0o644)
os.setxattr(sys.argv[1], "lustre.lov", b"wide")
os.setxattr(sys.argv[1], "user.note", b"mine")' "$1" && write_file "$1" <<<older
}
! { new_project && make_striped probe; } 2>/dev/null || test_set_prereq XATTRS
NEW_SECOND='until [[ $(date +%N) == 0* ]]; do sleep 0.01; done'
# start SCRIPT SBATCH_ARGUMENT...: and waits for its $PAUSE.
PAUSE='echo paused; until [ -e $SIGNS/go ]; do sleep 0.1; done'
start() {
	SIGNS=$(as_user mktemp -d "$SANDBOX/home/alice/signs.XXXXXX") && export SIGNS &&
		submit_script -w n1 -o "$SIGNS/out" "${@:2}" <<<"$1" && OUT=$SIGNS/out &&
		wait_for_line ^paused
}
go_on() { touch "$SIGNS/go" && wait_job && cat "$OUT"; }
# lose NAME: the node looks for it while the server has no such name.
lose() {
	cd / && mv "${DISK%/*}/$1" "${DISK%/*}/away" && wait_until test ! -e "$ON_NFS/$1" &&
		mv "${DISK%/*}/away" "${DISK%/*}/$1" && wait_until test -e "$ON_NFS/$1"
}

for option in --stage --stage-in=wide; do
	test_expect_success XATTRS "under $option, a replaced file keeps its layout and attributes" '
		new_project && make_striped wide && before=$(stat -c %i "$DISK/wide") &&
		run_script $option <<<"echo new >wide; echo new >plain" && job_ended COMPLETED 0:0 &&
		file_is "$DISK/wide" new && test "$(stat -c %i "$DISK/wide")" != "$before" &&
		same "$(attribute wide lustre.lov)" wide &&
		same "$(attribute wide user.note)" mine &&
		same "$(attribute plain lustre.lov)" default
	'
done

test_expect_success 'a script that sets striping in its directory works in the real one' '
	new_project && run_script --stage <<<"lfs setstripe -c 8 -S 4M out; stat -fc %T . >kind" &&
	has_line "runs unstaged: its script sets or reads striping" "$OUT" && has_line fuse kind
'

test_expect_success 'a script that stripes another directory, or asks for its quota, is staged' '
	new_project &&
	run_script --stage <<<"lfs setstripe -c -1 /elsewhere/out; lfs quota .; stat -fc %T . >kind" &&
	has_line "^stagehand: staged .* in place" "$OUT" && has_line . kind && has_no_line fuse kind
'

test_expect_success 'data that the script gives to lfs is read where it is' '
	new_project && run_script --stage-data=../data <<<"lfs find ../data -type f" &&
	has_line "is not staged: the script sets or reads its striping" "$OUT"
'

test_expect_success 'with false links, results and the files that they replace are whole files' '
	new_project && server_has no-hard-links && make_files old &&
	run_script --stage-chdir=yes <<<"echo new >old; echo data >a; ln a b" &&
	job_ended COMPLETED 0:0 && same "$(find "$DISK" -type l)" "" &&
	file_is "$DISK/old" new && file_is "$DISK/a" data && file_is "$DISK/b" data &&
	file_is "$DISK/replaced-$JOB/old" old
'

test_expect_success 'with false links, a renamed checkpoint and its successor both arrive' '
	new_project && server_has no-hard-links &&
	start "echo 1 >state; $PAUSE; mv state state.old; echo 22 >state" \
		--stage --stage-checkpoint=state --stage-every=1s &&
	wait_until test -e "$DISK/state" && go_on &&
	job_ended COMPLETED 0:0 && same "$(find "$DISK" -type l)" "" &&
	file_is "$DISK/state.old" 1 && file_is "$DISK/state" 22
'

test_expect_success 'with whole seconds, cached data is fetched again after a change within one' '
	new_project && server_has whole-seconds && write_script twice <<-EOF &&
		$NEW_SECOND; echo 1 >../data/a; srun -w n1 --stage-data=../data true; echo 2 >../data/a
		srun -w n1 --stage-data=../data cat ../data/a >seen
	EOF
	as_user ./twice 2>"$SANDBOX/said" && file_is "$DISK/seen" 2 &&
	same "$(grep -c "staged the data" "$SANDBOX/said")" 2
'

test_expect_success "with whole seconds, what another writes in a job's first second is kept" '
	new_project && server_has whole-seconds && eval "$NEW_SECOND" &&
	srun -w n1 --stage-chdir=yes sh -c "echo other >$PWD/out; echo job >out" &&
	file_is "$DISK/out" other && file_is "$DISK"/out.*.n1 job
'

test_expect_success 'with whole seconds, an edit in the second of a put is not overwritten' '
	new_project && server_has whole-seconds &&
	run_script --stage-chdir=yes <<-EOF &&
		$NEW_SECOND; echo job >out; stagehand put out; echo you >\$STAGE_ORIGIN/out; echo end >out
	EOF
	file_is "$DISK/out" you && file_is "$DISK/out.$JOB".* end
'

test_expect_success 'files on tape are waited for, as data and as a script that is read for hints' '
	new_project && write_script inner <<<"git --version" &&
	server_has offline && echo 3 >/proc/sys/vm/drop_caches &&
	run_script --stage --stage-data=../data <<<"./inner; cat ../data/a >seen" &&
	file_is "$DISK/seen" data/a &&
	has_line "staged the data" "$OUT" && has_line "unstaged: its script runs git" "$OUT"
'

test_expect_success 'a job that loses its mount is told at once, fails, and delivers its results' '
	new_project && start "$PAUSE; echo result >out" --stage && lose run &&
	wait_for_line "warning: the copy of .*/run is no longer mounted" && go_on &&
	job_ended FAILED 74:0 && has_line "may have read older files" "$OUT" &&
	file_is "$DISK/out" result
'

test_expect_success 'a job that loses the mount of data that it only read uses the real files' '
	new_project && start "$PAUSE; cat ../data/a >seen" --stage-data=../data && lose data && go_on &&
	job_ended COMPLETED 0:0 && has_line "no longer mounted" "$OUT" && file_is "$DISK/seen" data/a
'

test_expect_success 'a job that loses the mount of data in which it wrote fails, and delivers' '
	new_project && start "echo derived >../data/b; $PAUSE" --stage-data=../data &&
	lose data && go_on &&
	job_ended FAILED 74:0 && file_is "$DISK/../data/b" derived
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
