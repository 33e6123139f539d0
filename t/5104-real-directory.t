#!/bin/bash
test_description='When a job with --stage works in the real directory, and what it is told'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

new_project() { new_workdir && make_files run/in && export SIGNS=$PWD && cd run || return; }
pause='echo ready; until [ -e $SIGNS/go ]; do sleep 0.1; done'
REPORT='echo "copies: $(grep -c "/copy " /proc/self/mountinfo), in $TMPDIR"'
# try SBATCH_ARGUMENT...: runs $SCRIPT under --stage, with what sbatch says in ../said.
try() {
	submit_script --stage "$@" <<<"${SCRIPT-}"$'\n'"$REPORT" 2>"$SIGNS/said" &&
		wait_job "$JOB" && cat "$SIGNS/said" "$OUT"
}
is_staged() { try "$@" && has_line "^copies: 1," "$OUT" && has_no_line unstaged "$SIGNS/said"; }
# is_real REASON SBATCH_ARGUMENT...
is_real() {
	try "${@:2}" && has_line "^copies: 0, in $CLUSTER/scr/" "$OUT" &&
		has_line "^stagehand: the job runs unstaged: .*$1" "$OUT" &&
		same "$(grep -v "the job used" "$OUT" | grep -c ^stagehand:)" 1
}
# The same, and sbatch has said so.
is_known_real() {
	is_real "$@" && has_line "^stagehand: the job would run unstaged: .*$1" "$SIGNS/said"
}
# other SBATCH_ARGUMENT...: a job that stays until the current test ends. It sets $OTHER.
other() {
	submit_script -o "$SIGNS/other.out" "$@" <<<"$pause" && OTHER=$JOB &&
		test_when_finished "/usr/bin/scancel $OTHER; wait_job $OTHER"
}
running() { other "$@" && wait_for_line ^ready "$SIGNS/other.out"; }
instead() {
	write_script "$SANDBOX/home/alice/instead/$1" &&
		test_when_finished "rm $SANDBOX/home/alice/instead/$1"
}
with_stand_ins() { PATH=$SANDBOX/home/alice/instead:$PATH "$@"; }

# Other jobs

test_expect_success 'an array of one task is staged' '
	new_project && is_staged -a 7 -o slurm-%A.out
'

test_expect_success 'an array that names one directory for all its tasks runs unstaged' '
	new_project && make_files d/f && try --stage=d -a 1-2%1 --open-mode=append -o slurm-%A.out &&
	same "$(grep -c "runs unstaged: the tasks of its array all work in $PWD/d" "$OUT")" 2 &&
	has_no_line "copies: 1" "$OUT"
'

test_expect_success 'a job that a task of an array submits is staged' '
	new_project && write_script ../child <<<"$REPORT" &&
	run_script -a 1-2 -D .. <<-EOF &&
		[ \$SLURM_ARRAY_TASK_ID = 2 ] || sbatch --wait --stage -D run -o $SIGNS/out child
	EOF
	has_line "^copies: 1" ../out
'

test_expect_success 'a job runs unstaged if another is queued in its directory' '
	new_project && other --hold && is_real "your job $OTHER also works in $PWD$"
'

test_expect_success 'a job runs unstaged if another runs below its directory, by way of a link' '
	new_project && as_user mkdir sub && as_user ln -s run/sub ../link &&
	running -D "$SIGNS/link" && is_real "your job $OTHER"
'

test_expect_success 'a job is staged despite jobs above it, beside it, or of other users' '
	new_project && as_user mkdir ../run2 &&
	other --hold -D .. && other --hold -D ../run2 && TEST_USER=bob other --hold &&
	is_staged
'

test_expect_success 'a job is staged though another in its directory waits on a dependency' '
	new_project && other --hold -D .. && other --dependency=afterany:$OTHER && is_staged
'

test_expect_success 'a job runs unstaged if another in its directory waits only for it to start' '
	new_project && submit_script --stage --hold <<<"$REPORT" && ours=$JOB &&
	other --hold --dependency=after:$ours &&
	scontrol release $ours && wait_job $ours && has_line "^copies: 0" slurm-$ours.out
'

test_expect_success 'a script that resubmits itself stays staged, though it takes a moment to end' '
	new_project && write_script job <<-EOF &&
		#SBATCH --stage -o /dev/null
		$REPORT >>log; [ \$(wc -l <log) = 3 ] || sbatch job; sleep 1
	EOF
	sbatch job && wait_until eval "[[ -z \$(squeue -h) ]]" && same "$(grep -c "^copies: 1" log)" 3
'

test_expect_success 'a job asks Slurm once, about the jobs of its user' '
	new_project && instead squeue <<-EOF &&
		[ -z "\$SLURM_JOB_ID" ] || echo \$* >>$SIGNS/asked
		exec /usr/bin/squeue "\$@"
	EOF
	with_stand_ins is_staged &&
	same "$(wc -l <../asked)" 1 && has_line "[-]-user=$(id -u alice)" ../asked
'

test_expect_success 'a job runs unstaged if Slurm does not say which other jobs there are' '
	new_project && instead squeue <<-\EOF &&
		[ -n "$SLURM_JOB_ID" ] || exec /usr/bin/squeue "$@"
		echo timed out >&2; exit 1
	EOF
	with_stand_ins is_real "Slurm did not say .*timed out" && files_are . in
'

# Live copies

test_expect_success 'a job runs unstaged while one from elsewhere has a copy of its directory' '
	new_project && running --stage=run -D .. && is_real "job $OTHER on n. has a copy of $PWD$" &&
	make_files ../go && wait_job $OTHER && files_are . in && is_staged
'

test_expect_success 'a job runs unstaged if an unstaged one from elsewhere names its directory' '
	new_project && running --stage=run -D .. -a 1-2%1 &&
	is_real "job [0-9]+ on n. works in $PWD$" &&
	make_files ../go && wait_job $OTHER && files_are . in
'

test_expect_success 'a job waits for the results of one that was cancelled, and is then staged' '
	new_project && add_config "transfer: {bandwidth: 1M}" &&
	submit_script --stage -w n1 <<<"head -c 6M /dev/urandom >large; $pause" &&
	wait_for_line ^ready && scancel "$JOB" &&
	SCRIPT="stat -c %s large >size" is_staged -w n2 &&
	has_line "still returning its results" "$OUT" && file_is size $((6 << 20))
'

test_expect_success 'a job runs unstaged while another has a copy of the directory above' '
	new_project && as_user mkdir sub && running --stage && cd sub &&
	is_real "job $OTHER .* has a copy of $SIGNS/run$"
'

test_expect_success 'a job runs unstaged while another has a copy of a directory below' '
	new_project && as_user mkdir sub && running --stage=run/sub -D .. &&
	is_real "job $OTHER .* has a copy of $PWD/sub$"
'

test_expect_success 'a directory that was made with cp from one with a live copy is staged' '
	new_project && running --stage && as_user cp -a ../run ../run2 && cd ../run2 &&
	is_staged && files_are . in
'

test_expect_success 'a job is staged despite the claim that another left when its node died' '
	new_project && running --stage && as_user ln .stagehand-tmp-copy-* .. &&
	make_files ../go && wait_job $OTHER &&
	as_user mv ../.stagehand-tmp-copy-* . && is_staged && files_are . in
'

test_expect_success 'a job that finds a damaged claim runs unstaged, and is told to delete it' '
	new_project && as_user touch .stagehand-tmp-copy-0123456789ab &&
	is_real "damaged.*delete $PWD/.stagehand-tmp-copy-0123456789ab"
'

own_var_tmp || bail_out 'cannot mount on /var/tmp'

test_expect_success 'stagehand run runs unstaged while a job has a copy of its directory' '
	new_project && running --stage && as_user stagehand run --stage -- true 2>../said &&
	has_line "unstaged: job $OTHER .* has a copy" ../said &&
	make_files ../go && wait_job $OTHER && files_are . in
'

test_expect_success 'a job runs unstaged while stagehand run has a copy of its directory' '
	new_project &&
	{ as_user stagehand run --stage -- sh -c "$pause" >../alone & } && alone=$! &&
	wait_for_line ^ready ../alone &&
	is_real "has a copy of $PWD; if that job has ended, delete" &&
	make_files ../go && wait "$alone" && files_are . in
'

test_expect_success 'a killed stagehand run keeps its directory unstaged until it is recovered' '
	new_project &&
	test_expect_code 137 as_user stagehand run --stage -- sh -c "touch made; kill -KILL \$PPID" &&
	as_user stagehand run --stage -- true 2>../said &&
	killed=$(grep -oP "unstaged: job \K[0-9]+" ../said) &&
	as_user stagehand recover $killed &&
	as_user stagehand run --stage -- true 2>../said &&
	has_line "in place" ../said && files_are . in made
'

# What the directory holds

test_expect_success 'a git repository or worktree at any depth keeps the whole directory real' '
	new_project && make_files a/b/.git && is_known_real "git repository $PWD/a/b/.git" &&
	is_real "git repository" --stage-exclude=.git && is_staged --stage-exclude=a
'

test_expect_success 'a job past the limit on size is told the largest entries and the remedy' '
	new_project && make_files results/old/small &&
	as_user truncate -s 30G results/old/big && as_user truncate -s 1G one.h5 &&
	is_known_real "most of it in results/ \(30.0 GiB\), one.h5 \(1.0 GiB\).*--stage-exclude" &&
	is_staged --stage-exclude=results/
'

test_expect_success 'a job past the limit on files is told the fullest directory' '
	new_project && add_config "stage: {max_files: 8}" && make_files few/1 many/{1..9} &&
	is_known_real "most of it in many/ \(9 files\)" &&
	rm slurm-*.out && is_staged --stage-exclude=many
'

test_expect_success 'a job runs unstaged unless --stage-exclude names only existing directories' '
	new_project && make_files d/f a.db &&
	as_user mkdir d/e b.db ../far && as_user ln -s ../far link &&
	is_known_real "a.db, which is not a directory" --stage-exclude="*.db" &&
	is_known_real "absent.*not an existing directory" --stage-exclude=d,absent &&
	is_staged --stage-exclude="d,d/e,link,b.*"
'

test_expect_success 'a FIFO keeps the whole directory real' '
	new_project && as_user mkfifo pipe && is_known_real "pipe is a socket, FIFO"
'

test_expect_success "a colleague's subdirectory keeps the whole directory real, unless excluded" '
	new_project && install -d -o bob theirs &&
	is_known_real "theirs belongs to someone else" && is_staged --stage-exclude=theirs
'

# The script

test_expect_success 'a script that polls the queue keeps its directory real' '
	new_project &&
	SCRIPT="while [[ -n \$(squeue -hn none) ]]; do sleep 1; done" \
		is_known_real "polls the queue with squeue"
'

test_expect_success 'a script that moves its own log keeps its directory real' '
	new_project && as_user mkdir logs &&
	run_script --stage <<<"mv slurm-\$SLURM_JOB_ID.out logs/" 2>../said &&
	job_ended COMPLETED 0:0 &&
	has_line "unstaged: its script names slurm-$JOB.out" logs/slurm-$JOB.out &&
	has_line "would run unstaged" ../said
'

test_expect_success 'a script that replaces an excluded directory keeps its directory real' '
	new_project && make_files results/old &&
	SCRIPT="mv results results.old; mkdir results" \
		is_known_real "moves or removes results" --stage-exclude=results &&
	files_are . in results.old/old
'

test_expect_success 'a script that runs git keeps its directory real' '
	new_project && SCRIPT="version=\$(git rev-parse HEAD 2>/dev/null)" is_known_real "runs git"
'

test_expect_success 'sbatch says so if an environment will stay real' '
	new_project && as_user /usr/bin/python3 -m venv --without-pip ../env &&
	sbatch --test-only --stage-env=../env --wrap "rm -rf ../env" 2>../said &&
	has_line "env is not staged: .*rebuilds" ../said &&
	sbatch --test-only --stage-env=../env --wrap true 2>../said &&
	has_no_line stagehand: ../said
'

test_expect_success '--stage=yes is refused, unless there is such a directory' '
	new_project && job_is_refused "write --stage alone" --stage=yes --wrap true &&
	as_user mkdir yes && is_staged --stage=yes
'

test_expect_success '--stage-env=no is refused where no directory has that name' '
	new_project && job_is_refused "write --stage-env alone" --stage-env=no --wrap true
'

test_expect_success 'a job that wrote outside its copy is not told that it wrote nothing' '
	new_project && as_user mkdir out && SCRIPT="touch out/r" is_staged --stage-exclude=out &&
	has_line "no file is new or changed in the copy of $PWD" "$OUT" && test -e out/r
'

test_expect_success 'no scratch is left' 'scratch_is_removed'
test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
