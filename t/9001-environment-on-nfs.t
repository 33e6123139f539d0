#!/bin/bash
# It runs in the guest: ./dev kernel t/9001-environment-on-nfs.t
test_description='On the NFS client of a real kernel, a warm environment spares the server'
. "$(dirname "$0")/sharness.d/setup.bash"
[[ -n ${STAGEHAND_GUEST-} ]] || bail_out "run this with ./dev kernel"
cluster_start

# calls_of OPTION: for a job that reads the 100 files of one package, of ten.
calls_of() {
	local before
	echo 2 >/proc/sys/vm/drop_caches && before=$(rpc_count "$V4") &&
		run_script -w n1 -D "$V4/alice/run" -o /dev/null "$1" \
			<<<"cat ../env/lib/python3.11/site-packages/p1/* >/dev/null" &&
		job_ended COMPLETED 0:0 && echo $(($(rpc_count "$V4") - before))
}

test_expect_success 'a job with a cached environment makes fewer NFS calls than an unstaged one' '
	cd "$EXPORT/alice" && make_files env/pyvenv.cfg run/in &&
	as_user bash <<-\EOF &&
		for p in env/lib/python3.11/site-packages/p{1..10}; do
			mkdir -p $p
			for f in {1..100}; do echo x >$p/$f; done
		done
	EOF
	plain=$(calls_of --comment=x) &&
	cold=$(calls_of --stage-env=../env) &&
	calls_of --stage-env=../env >/dev/null &&
	warm=$(calls_of --stage-env=../env) &&
	echo "unstaged $plain, cold $cold, warm $warm" && ((warm < plain))
'

test_done
