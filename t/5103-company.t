#!/bin/bash
test_description='A job gets a private copy only where a copy gives the same result'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
cluster_start

# With OPTION=--comment=x this file shows what an unstaged job does.
OPTION=${OPTION:---stage}
[[ $OPTION == --comment=* ]] || test_set_prereq STAGED
staged() { [[ $OPTION == --comment=* ]] || echo "$@"; }

# Both enter run/ of a new project. Jobs signal through ../, which is never staged.
new_project() { new_workdir && as_user mkdir run && export SIGNS=$PWD && cd run || return; }
new_nfs_project() {
	new_nfs_workdir && DISK=$PWD && as_user mkdir run && cd "$ON_NFS/run" || return
}
shell() { as_user bash -ec "$1"; }
is_local() { has_line . "$1" && has_no_line fuse "$1"; }

# Two jobs, $i = 1 and 2, that have both started. The second goes on once the first is done.
turns() {
	echo 'touch $SIGNS/up$i; until [ -e $SIGNS/up1 -a -e $SIGNS/up2 ]; do sleep 0.1; done
		until [ $i = 1 -o -e $SIGNS/done1 ]; do sleep 0.1; done'
	echo "$1"
	echo 'status=$?; touch $SIGNS/done$i
		until [ -e $SIGNS/done2 ]; do sleep 0.1; done; exit $status'
}
in_an_array() {
	run_script "$OPTION" -a 1-2 <<<"i=\$SLURM_ARRAY_TASK_ID; $(turns "$1")" &&
		job_ended COMPLETED 0:0
}

test_expect_success 'of two array tasks that claim an item with mkdir, one gets it' '
	new_project && in_an_array "if mkdir claim; then echo \$i >>../worked; fi" &&
	file_is ../worked 1
'

test_expect_success 'tasks that number their records in one journal get different numbers' '
	new_project && make_files journal &&
	in_an_array "n=\$(wc -l <journal); echo trial \$n >>journal" &&
	file_is journal journal "trial 1" "trial 2"
'

test_expect_success 'the last task of an array finds the parts that all tasks wrote' '
	new_project && as_user mkdir parts &&
	in_an_array "echo \$i >parts/\$i
		if [ \$(ls parts | wc -l) = 2 ]; then cat parts/* >merged; fi" &&
	file_is merged 1 2
'

test_expect_success 'tasks share a SQLite database that the first of them makes' '
	new_project && write_file sql.py <<-\EOF &&
		import sqlite3, sys
		study = sqlite3.connect("study.db", isolation_level=None)
		study.execute("create table if not exists trial(n)")
		print(*study.execute(sys.argv[1]).fetchone() or [])
	EOF
	in_an_array "/usr/bin/python3 sql.py \"insert into trial values(\$i)\"" &&
	same "$(as_user /usr/bin/python3 sql.py "select count(*) from trial")" 2
'

test_expect_success 'two separate jobs of a sweep each take the next free run number' '
	new_project &&
	take="n=0; until mkdir version_\$n; do n=\$((n + 1)); done; echo \$i >version_\$n/settings" &&
	write_script job <<<"i=\$1; $(turns "$take")" &&
	submit $OPTION --hold job 1 && first=$JOB && submit $OPTION --hold job 2 &&
	scontrol release "$first,$JOB" && wait_job "$first" && wait_job &&
	files_are . job version_{0,1}/settings && job_ended COMPLETED 0:0
'

test_expect_success STAGED 'sbatch says so if an array will work in the real directory' '
	new_project && sbatch --test-only --stage -a 1-2 --wrap true 2>said &&
	has_line "^stagehand: the job would run unstaged: the tasks of its array" said
'

test_expect_success STAGED 'array tasks with a directory each are staged' '
	new_nfs_project && make_files r1/in r2/in &&
	run_script --stage=r%a -a 1-2 <<<"cd r\$SLURM_ARRAY_TASK_ID; stat -fc %T . >fs" &&
	is_local "$DISK/run/r1/fs" && is_local "$DISK/run/r2/fs"
'

test_expect_success STAGED 'the jobs of a chain in one directory are staged' '
	new_nfs_project && submit --stage --hold --wrap "stat -fc %T . >first" && first=$JOB &&
	submit --stage --dependency=afterok:$first --wrap "cat first >second; stat -fc %T . >>second" &&
	scontrol release "$first" && wait_job &&
	is_local "$DISK/run/second" && same "$(wc -l <"$DISK/run/second")" 2
'

test_expect_success STAGED 'a directory of the user is staged, though root owns the one above it' '
	new_nfs_workdir && DISK=$PWD &&
	install -d scratch && install -d -o alice -g alice scratch/alice &&
	run_job --stage -D "$ON_NFS/scratch/alice" --wrap "stat -fc %T . >fs" &&
	is_local "$DISK/scratch/alice/fs"
'

test_expect_success 'an array does not copy its directory once for each task' '
	new_nfs_project && as_user mkdir in out && (cd "$DISK/run/in" && as_user touch {1..1000}) &&
	before=$(counted round_trips) &&
	run_script $OPTION -a 1-4 <<<"cp in/\$SLURM_ARRAY_TASK_ID out/" &&
	job_ended COMPLETED 0:0 && files_are "$DISK/run/out" {1..4} &&
	used=$(($(counted round_trips) - before)) && echo "$used round trips" &&
	((used > 0 && used < 500))
'

test_expect_success 'a job that pulls runs the new code, though another job pulled first' '
	new_project &&
	shell "git config --global user.name a; git config --global user.email a@example.invalid
		git init -q -b main ../up; cd ../up; echo echo old >model.sh; echo slurm-\\* >.gitignore
		git add .; git commit -qm one; git clone -q . ../run
		echo echo fixed >model.sh; git commit -qam two" &&
	submit_script $OPTION <<<"git pull -q; echo pulled; until [ -e ../go ]; do sleep 0.1; done" &&
	first=$JOB && wait_for_line ^pulled &&
	run_script $OPTION <<<"git pull -q; git log -1 --format=%s >../seen; bash model.sh >>../seen" &&
	make_files ../go && wait_job "$first" && file_is ../seen two fixed
'

# The large files below are sparse.
test_expect_success 'a large directory that the script moves out of the way is not overwritten' '
	new_project && write_file results/summary <<<old &&
	as_user truncate -s 30G results/trajectory &&
	run_script $OPTION <<<"mv results results.old; mkdir results; echo new >results/summary" &&
	file_is results.old/summary old && file_is results/summary new
'

test_expect_success 'a program can rename a result into a large directory' '
	new_project && shell "mkdir results; truncate -s 30G results/old.h5" &&
	write_file save.py <<-\EOF &&
		import os
		open("part", "w").write("new\n")
		os.replace("part", "results/model")
	EOF
	run_job $OPTION --wrap "/usr/bin/python3 save.py" &&
	job_ended COMPLETED 0:0 && file_is results/model new
'

test_expect_success 'an excluded file can be replaced by a rename' '
	new_project && make_files state &&
	run_script $OPTION $(staged --stage-exclude=state) <<<"echo new >part && mv part state" &&
	job_ended COMPLETED 0:0 && file_is state new
'

test_expect_success 'a script can rebuild its venv' '
	new_project && as_user /usr/bin/python3 -m venv --without-pip ../env &&
	run_script $(staged --stage-env) <<-\EOF &&
		set -e; rm -rf ../env; /usr/bin/python3 -m venv --without-pip ../env
		source ../env/bin/activate; python -c "print(1)" >ran
	EOF
	test -f ../env/bin/activate && job_ended COMPLETED 0:0
'

test_expect_success STAGED '--stage=yes is refused where no directory has that name' '
	new_workdir && job_is_refused "write --stage alone" --stage=yes --wrap true
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
