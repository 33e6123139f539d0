#!/bin/bash
test_description='Damaged records, moved roots, other clusters, and the room that held results take'
. "$(dirname "$0")/sharness.d/setup.bash"
SYSLOG=$SANDBOX/syslog
"$SOURCE_DIR/t/tools/listen-to-syslog" "$SYSLOG"
cluster_start

ROOT=$CLUSTER/scr/n1
pause='echo ready $PPID; until [ -e $STAGE_ORIGIN/go ]; do sleep 0.1; done'
recover() { as_user stagehand recover "$JOB" "$@"; }
# outcome [NODE]: runs gc there, and gives what it did with the job.
outcome() {
	SLURMD_NODENAME=${1:-n1} stagehand gc --json | jq -r ".runs[] | select(.job == $JOB) | .outcome"
}
is_logged() { wait_for_line "job $JOB on n1: .*$1" "$SYSLOG"; }
kill_outright() { kill -KILL "$(sed -n "s/^ready //p" "$OUT")" && wait_job; }

# start [SBATCH_ARGUMENT...]: a job that has written its result, and waits. $RUN is its records.
start() {
	new_workdir && make_files in &&
		submit_script -w n1 --stage-in=in "$@" <<<"echo precious >result; $pause" &&
		wait_for_line ^ready && RUN=$(echo "$ROOT/.stagehand/$JOB".*)
}

while read -r file damage; do
	test_expect_success "after $damage $file, the scratch is held, and recover brings it" '
		start && $damage "$RUN/$file" && kill_outright &&
		is_logged "$file" && test ! -e result &&
		[[ $(outcome) == @(held|failed) ]] && test ! -e result &&
		recover --to saved && file_is saved/result precious &&
		same "$(outcome)" delivered
	'
done <<'TABLE'
record rm
record truncate -s 60
work/phase rm
work/phase truncate -s 9
work/context rm
work/context truncate -s -9
work/index rm
work/index truncate -s 16
TABLE
rmdir "$ROOT"/[0-9]* # with no record, root does not know that these were a job's

test_expect_success 'with no context, recover asks where the files should go' '
	start && rm "$RUN/work/context" && touch go && wait_job && job_ended FAILED 74:0 &&
	test_expect_code 1 recover 2>said &&
	has_line "name a directory with --to" said && has_no_line "no results" said &&
	fetch_held_results
'

test_expect_success 'a step does not empty a scratch whose phase is lost' '
	start && rm "$RUN/work/phase" &&
	test_expect_code 66 srun --jobid="$JOB" --overlap --stage-in=in true &&
	file_is "$ROOT/$JOB/result" precious &&
	kill_outright && fetch_held_results
'

test_expect_success 'a scratch whose lock cannot be taken is held until it can' '
	start && chmod 0 "$RUN/work/lock" && touch go && wait_job &&
	job_ended FAILED 74:0 && is_logged lock && same "$(outcome)" held &&
	chmod 600 "$RUN/work/lock" && same "$(outcome)" delivered && file_is result precious
'

test_expect_success 'a root that moves under a job loses nothing' '
	start && mv "$ROOT" "$ROOT-moved" && mkdir "$ROOT" &&
	kill_outright && is_logged "held where it is" &&
	use_config <<<"$(sed s,%n,%n-moved, "$CLUSTER/stagehand.yaml")" &&
	same "$(outcome)" delivered && file_is result precious && rm -r "$ROOT-moved"
'

test_expect_success 'gc and recover need no note to find what is held in a former root' '
	start --stage-out=result:out/ && as_user mkdir -m 555 out && touch go && wait_job &&
	rm -r ~alice/.stagehand &&
	use_config <<<"$(sed s,/scr/,/elsewhere/, "$CLUSTER/stagehand.yaml")" &&
	same "$(outcome)" held &&
	chmod u+w out && recover && file_is out/result precious && gc_on n1
'

test_expect_success 'recover refuses a job that is running' '
	start && test_expect_code 1 recover 2>said && has_line "has not ended" said
'

test_expect_success 'recover fetches a run whose epilog never came' '
	rm -r "$CLUSTER/run/stagehand" && kill_outright && test ! -e result &&
	recover && file_is result precious && gc_on n1
'

test_expect_success 'what was delivered before a hold is checked before scratch goes' '
	start --stage-out=result,in:out/,result:all.tar:pack &&
	as_user mkdir -m 555 out && touch go && wait_job &&
	rm result all.tar && chmod u+w out && same "$(outcome)" delivered &&
	file_is result precious && same "$(tar xOf all.tar)" precious
'

test_expect_success "the epilog does not send again a step's result that the script has moved" '
	new_workdir &&
	run_script <<<"srun --stage-chdir=yes touch result; mv result moved" &&
	files_are . moved
'

test_expect_success 'the epilog does not send again a result that the user has had, and removed' '
	start && touch go && wait_until test -e result && rm result && wait_job &&
	files_are . in go
'

test_expect_success "gc asks a run's own cluster, and about that job alone" '
	new_workdir &&
	write_script ~alice/spy/squeue \
		<<<"echo \$SLURM_CONF \$* >>$PWD/asked; exec /usr/bin/squeue \"\$@\"" &&
	submit_script -N2 --stage-chdir=each <<<"srun -N1 -w n2 touch result; $pause" &&
	wait_for_line ^ready &&
	wait_until flock -n "$CLUSTER"/scr/n2/.stagehand/"$JOB".*/alive true &&
	found=$(PATH=$SANDBOX/home/alice/spy:$PATH STAGEHAND_CONFIG=$CLUSTER/stagehand.yaml \
		SLURM_CONF=/dev/null outcome n2) &&
	same "$found" running &&
	same "$(wc -l <asked)" 1 && has_line "^$SLURM_CONF .*--jobs=$JOB " asked &&
	touch go && wait_job && test -e result
'

test_expect_success 'an epilog that finds the settings broken says so, and uses those of the job' '
	add_config "  rescue_dir: $SANDBOX/home/%u/rescued" &&
	start --stage-out=result:out/ && as_user mkdir -m 555 out &&
	echo "scrach: {" >>"$CLUSTER/stagehand.yaml" &&
	kill_outright &&
	wait_for_line "stagehand.yaml.*its last good settings" "$SYSLOG" &&
	file_is ~alice/rescued/result precious
'

test_expect_success 'an epilog that finds the settings gone says so, and uses those of the job' '
	add_config "  rescue_dir: $SANDBOX/home/%u/rescued/%j" &&
	start --stage-out=result:out/ && as_user mkdir -m 555 out && rm "$CLUSTER/stagehand.yaml" &&
	kill_outright && is_logged "missing or empty" && file_is ~alice/rescued/"$JOB"/result precious
'

test_expect_success 'what put has returned is sent again only if it has gone from the origin' '
	new_workdir &&
	run_script --stage-scratch <<-\EOF &&
		cd $STAGE_DIR; echo 1 | tee a b c; stagehand put a b c:c.tar:pack
		echo 2 >b; rm $STAGE_ORIGIN/{a,c.tar}
	EOF
	files_are . a b c.tar && file_is a 1 && file_is b 1
'

test_expect_success 'while a run stays held, gc brings back nothing that its user has moved' '
	start --stage-out=result,absent::required && write_file "$ROOT/$JOB/other" <<<x &&
	touch go && wait_job &&
	mv result moved && same "$(outcome)" held && test ! -e result && fetch_held_results
'

test_expect_success 'nothing is delivered into the scratch itself' '
	start --stage-out="result:\$STAGE_DIR/copy" && touch go && wait_job && job_ended FAILED 74:0 &&
	test_expect_code 1 recover --to "$RUN/held/out" 2>said &&
	has_line "in the job.s scratch" said &&
	file_is "$RUN/held/result" precious && fetch_held_results
'

for file in record work/context; do
	test_expect_success "with no $file, a scratch still leaves \$TMPDIR before that is wiped" '
		use_config <<<"scratch: {roots: [\$TMPDIR], state_dir: $CLUSTER/state-dir}" &&
		install -d -m 1777 "$SANDBOX/local" && TMPDIR=$SANDBOX/local start &&
		rm "$CLUSTER/state-dir/$JOB".*/"$file" && kill_outright && rm -r "$SANDBOX/local" &&
		recover --to saved && file_is saved/result precious && gc_on n1
	'
done

test_expect_success 'no scratch is left' 'scratch_is_removed'

# hold_for DAYS: a result of 2 MiB, whose job is then $JOB.
hold_for() {
	local since
	since=$(date -d "-$1 days" +%s%N) && new_workdir &&
		run_job -w n1 --stage-chdir=yes --stage-out=typo --wrap "head -c 2M /dev/urandom >result" &&
		sed -i "s/held_since=[0-9]*/held_since=$since/" "$ROOT/.stagehand/$JOB".*/record
}
held_jobs() {
	find "$ROOT/.stagehand" -maxdepth 1 -name '[0-9]*' -printf '%P\n' |
		cut -d. -f1 | sort -n | xargs
}
# asks_for OPTION STATE: a job of another user ends in that state.
asks_for() {
	TEST_USER=bob new_workdir && TEST_USER=bob run_job -w n1 "$1" --wrap true && job_ended "$2"
}

# From here on, three held results fill most of a small disk.
test_expect_success 'held results stay while jobs fit beside them' '
	mount -t tmpfs -o size=8m,mode=755 tmpfs "$ROOT" &&
	hold_for 8 && old=$JOB &&
	hold_for 9 && oldest=$JOB oldest_out=$OUT &&
	hold_for 6 && young=$JOB &&
	asks_for --stage-scratch=1M COMPLETED &&
	same "$(held_jobs)" "$old $oldest $young"
'

test_expect_success 'held results stay if removing the old ones would not make room for a job' '
	asks_for --stage-scratch=7M FAILED && gc_on n1 &&
	same "$(held_jobs)" "$old $oldest $young"
'

test_expect_success 'held results stay for as long as keep_held says, though a job needs room' '
	add_config "  keep_held: 30d" && asks_for --stage-scratch=3M FAILED &&
	same "$(held_jobs)" "$old $oldest $young"
'

test_expect_success 'with keep_held: never, neither gc nor a job deletes held results' '
	add_config "  keep_held: never" && asks_for --stage-scratch=3M FAILED && gc_on n1 &&
	same "$(held_jobs)" "$old $oldest $young"
'

test_expect_success "by default, the oldest held results make room for a job's inputs" '
	head -c 3M /dev/urandom | TEST_USER=bob write_file ~bob/big &&
	asks_for "--stage-in=~/big" COMPLETED &&
	same "$(held_jobs)" "$old $young"
'

test_expect_success 'the owner of held results that were removed is told why' '
	wait_for_line "were removed since a job needed the room" "$oldest_out" &&
	as_user stagehand recover >listed 2>said &&
	has_line "^$old " listed && has_no_line "^$oldest " listed &&
	has_line "job $oldest: .*removed" said &&
	JOB=$oldest test_expect_code 1 recover 2>said && has_line "needed the room" said
'

test_expect_success 'no process of root stays beside a job once its inputs are in' '
	start && wait_until test_expect_code 1 pgrep -f "stagehand-root open" && kill_outright
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
