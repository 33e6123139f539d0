#!/bin/bash
test_description="What the manual's table of differences says of the edge and the inside of a copy"
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
cluster_start

# try.py PYTHON...: prints for each expression "ok", or the name of its error.
write_file "$SANDBOX/home/alice/try.py" <<'EOF'
import errno, fcntl, os, sys
for expression in sys.argv[1:]:
    try:
        eval(expression)
        print("tried: ok")
    except OSError as error:
        print("tried:", errno.errorcode[error.errno])
EOF

# Enters run/ on the file server. It has the file "own", and beside it lie "other" and data/.
new_project() {
	new_nfs_workdir && make_files run/own other data/sub/file && cd "$ON_NFS/run" || return
}

# gives OUTCOMES OPTION PYTHON...
gives() {
	run_script "$2" <<<"python3 ~/try.py $(printf '%q ' "${@:3}")" && job_ended COMPLETED 0:0 &&
		same "$(sed -n 's/^tried: //p' "$OUT" | xargs)" "$1"
}
# crosses OUTCOMES OPTION FILE: a hard link and a rename, from that file to the project's top.
crosses() {
	new_project &&
		gives "$1" "$2" "os.link('$3', '$ON_NFS/linked')" "os.rename('$3', '$ON_NFS/moved')"
}

test_expect_success 'unstaged, a hard link and a rename can leave a directory' '
	crosses "ok ok" --comment=unstaged own
'

test_expect_success 'no hard link or rename crosses the edge of cached data' '
	crosses "EXDEV EXDEV" --stage-data=../data ../data/sub/file
'

test_expect_success 'no hard link or rename crosses the edge of a copy from --stage' '
	crosses "EXDEV EXDEV" --stage own
'

test_expect_success 'no hard link or rename crosses the edge of a scratch' '
	crosses "EXDEV EXDEV" --stage-in=own own
'

test_expect_success 'mv takes a file across the edge of a copy' '
	new_project && run_job --stage --wrap "\$(echo mv) own ../moved" &&
	has_line " in place " "$OUT" && file_is ../moved run/own && test ! -e own
'

test_expect_success 'neither the top of cached data nor a directory in it can be renamed' '
	new_project &&
	gives "EBUSY EXDEV" --stage-data=../data \
		"os.rename(\"../data\", \"../x\")" "os.rename(\"../data/sub\", \"../data/x\")"
'

test_expect_success 'a write below cached data arrives only when the job ends' '
	new_project &&
	submit_script --stage-data=../data <<-\EOF &&
		echo derived >../data/new; echo ready
		until [ -e go ]; do sleep 0.1; done
	EOF
	wait_for_line ^ready && test ! -e ../data/new &&
	as_user touch go && wait_job && file_is ../data/new derived
'

test_expect_success 'a lock on real data does not exclude a job that has it cached' '
	new_project && lock="fcntl.flock(open(\"../data/sub/file\"), fcntl.LOCK_EX | fcntl.LOCK_NB)" &&
	exec 8<../data/sub/file && test_when_finished "exec 8<&-" && flock 8 &&
	gives EAGAIN --comment=unstaged "$lock" &&
	gives ok --stage-data=../data "$lock"
'

test_done
