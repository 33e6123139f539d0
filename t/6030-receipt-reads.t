#!/bin/bash
test_description='A job is told where it waited for a file server, and which option would help'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip --latency-us 500
"$SOURCE_DIR/t/tools/listen-to-syslog" "$SANDBOX/syslog" || bail_out "no syslog"
cluster_start

new_project() { new_nfs_workdir && DISK=$PWD && as_user mkdir run && cd "$ON_NFS/run" || return; }
fill() {
	as_user bash -c 'for d in {1..20}; do
		mkdir -p "$0/$d"; head -c 400K /dev/urandom | split -b 4K - "$0/$d/"
	done' "$1"
}
said() { wait_for_line "^stagehand.*$1" "$OUT"; }
# Advice follows the line "the job used", so the job must be over, and must have done its work.
not_said() {
	job_is_over && job_ended COMPLETED 0:0 && said "the job used" &&
		has_no_line "^stagehand.*$1" "$OUT"
}

# Sampling keeps to a share of a processor, in which a sanitized program takes far fewer samples.
SPAN=5
! grep -q __asan_init "$STAGEHAND_BUILD/stagehand" || SPAN=25

# read.py GLOB [PATH]: reads those files for some seconds, and appends to that one meanwhile.
write_file "$SANDBOX/home/alice/read.py" <<EOF
import glob, sys, time
end = time.time() + $SPAN
files = glob.glob(sys.argv[1])
for path in sys.argv[2:]:
    with open(path, "a") as log: print("begun", file=log)
while time.time() < end:
    for file in files:
        with open(file, "rb") as source: source.read()
        if time.time() > end: break
EOF
READ="/usr/bin/python3 $SANDBOX/home/alice/read.py"

test_expect_success 'a job that keeps reading small files on the server is given the line to add' '
	new_project && fill "$DISK/images" &&
	write_file settings <<<"$ON_NFS/images" &&
	write_file train.py <<-\EOF &&
		import pathlib, time
		end = time.time() + 10
		while time.time() < end:
		    for file in pathlib.Path(open("settings").read().strip()).glob("*/*"): file.read_bytes()
	EOF
	run_job --stage-scratch --wrap "/usr/bin/python3 train.py" &&
	said "--stage-data=$ON_NFS/images( |\$|[^/])"
'

test_expect_success 'the directory that a job waited for goes to syslog, with the wait' '
	has_line "receipt job=$JOB .*user=alice .* waited=[0-9]+ path=$ON_NFS/images\$" \
		"$SANDBOX/syslog"
'

test_expect_success 'the directory that a job waited for goes to the metrics, with the wait' '
	node=$(job_field NodeList) && scratch_is_removed &&
	SLURMD_NODENAME=$node stagehand usage --prometheus >metrics &&
	has_line "^stagehand_slow_read_seconds_total[{]path=\"$ON_NFS/images\"[}] [1-9]" metrics
'

test_expect_success "the metrics do not show a user which directories others' jobs waited for" '
	TEST_USER=bob srun -w "$node" stagehand usage --prometheus >metrics &&
	has_line ^stagehand_ metrics &&
	has_no_line images metrics
'

test_expect_success 'a job that only writes on the server is not advised --stage-data' '
	new_project &&
	run_script --stage-scratch <<<"mkdir out; for n in {1..2000}; do echo \$n >out/\$n; done" &&
	not_said --stage-data
'

test_expect_success 'the advice works as typed, for a link to a name with a comma and a blank' '
	new_project && fill "$DISK/a, b" && as_user ln -s "../a, b" data &&
	run_job --stage-scratch --wrap "$READ \"data/*/*\"" &&
	said --stage-data &&
	option=$(grep -oP -e "--stage-data=.*(?= to the command line)" "$OUT") &&
	eval "option=$option" &&
	run_job "$option" --wrap "$READ \"data/*/*\"" &&
	said "staged the data $ON_NFS/a, b " &&
	not_said "file server"
'

test_expect_success 'a job hears nothing of a directory that it also writes' '
	new_project && fill "$DISK/images" && make_files "$DISK/images/7/log" &&
	run_job --stage-scratch --wrap "$READ \"../images/*/*\" ../images/7/log" &&
	not_said "file server"
'

test_expect_success "a wait for other people's data is logged, but draws no advice" '
	new_project && fill "$DISK/theirs" && chown -R bob "$DISK/theirs" &&
	run_job --stage-scratch --wrap "$READ \"../theirs/*/*\"" &&
	not_said --stage-data &&
	has_line "receipt job=$JOB .*path=$ON_NFS/theirs\$" "$SANDBOX/syslog"
'

test_expect_success "--stage-data is advised for other people's data that the site shares" '
	new_project && fill "$DISK/theirs" && chown -R bob "$DISK/theirs" &&
	add_config "stage: {shared: [$NFS]}" &&
	run_job --stage-scratch --wrap "srun $READ \"../theirs/*/*\"" &&
	said "--stage-data=$ON_NFS/theirs\$"
'

test_expect_success 'a job that waits for a Python environment is advised --stage-env' '
	new_project && fill "$DISK/env/lib/python3.11/site-packages" &&
	make_files "$DISK/env/pyvenv.cfg" &&
	run_job --stage-scratch --wrap "$READ \"../env/lib/*/*/*/*\"" &&
	said "--stage-env=$ON_NFS/env\$"
'

test_expect_success 'a job that writes in its environment is not advised --stage-env' '
	new_project && packages=env/lib/python3.11/site-packages && fill "$DISK/$packages" &&
	make_files "$DISK/env/pyvenv.cfg" &&
	run_job --stage-scratch --wrap "$READ \"../$packages/*/*\" ../$packages/new.py" &&
	not_said --stage-env
'

test_expect_success 'a job whose file server hangs under it still ends, with its receipt' '
	new_project && fill "$DISK/images" && new_workdir && test_when_finished end_faults &&
	write_file hold.py <<-EOF &&
		import os, time
		while not os.path.exists("go"): time.sleep(0.05)
		os.system("timeout -s KILL 4 cat $ON_NFS/images/1/aa")
	EOF
	submit --stage-scratch --wrap "touch ready; /usr/bin/python3 hold.py" &&
	wait_until test -e ready &&
	fault hang && touch go && wait_job && job_ended COMPLETED 0:0 && said "the job used"
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
