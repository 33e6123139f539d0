#!/bin/bash
test_description='A job changes its copy in the middle of a delivery'
. "$(dirname "$0")/sharness.d/setup.bash"
# Each round trip is long enough for the job to act in.
nfs_start_or_skip --latency-us 50000
cluster_start

test_expect_success 'a directory that takes the name of a removed file is no conflict' '
	new_nfs_workdir && make_files x a &&
	run_script --stage -D "$ON_NFS" <<-EOF &&
		rm x; mv a b
		stagehand put &
		until [ -e $PWD/b ]; do :; done
		mkdir x; echo new >x/inside
		wait
	EOF
	has_line " in place " "$OUT" && job_ended COMPLETED 0:0 && files_are . b x/inside
'

test_done
