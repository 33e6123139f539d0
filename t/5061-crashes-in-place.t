#!/bin/bash
test_description='Under --stage, a kill at any step of a delivery leaves what an unstaged job would'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip
default_config
echo 'transfer: {threads: 1}' >>"$CLUSTER/stagehand.yaml"
cluster_start
WORK=$SANDBOX/home/alice

# The plugin calls this in place of root's program. If a job has left strace's options, its epilog
# and errands run under them.
mv "$CLUSTER"/libexec/{stagehand-root,real}
install /dev/stdin "$CLUSTER/libexec/stagehand-root" <<SCRIPT
#!/bin/sh
[ "\$1" = close ] &&
	job=\$(tr '\\0' '\\n' </proc/\$PPID/environ | sed -n 's/^SLURM_JOB_ID=//p') &&
	options=$WORK/epilog.\$job && [ -e "\$options" ] || exec "$CLUSTER/libexec/real" "\$@"
exec /usr/bin/strace -D -E $NO_LEAK_CHECK \$(cat "\$options" && rm "\$options") \\
	"$CLUSTER/libexec/real" "\$@"
SCRIPT

steps=(
	'mv old new' 'mv dir moved' 'mv a spare' 'mv b a' 'mv spare b' 'mv winner loser'
	'chmod 600 private' 'chmod 700 moved' 'echo 2 >>log' 'rm gone' 'rm tree/leaf' 'rmdir tree'
	'rm file' 'mkdir file' 'echo inside >file/x' 'echo changed >edited' 'ln -s new link'
)
BEFORE_PUT=${#steps[@]}
steps+=(
	'mv new newer' 'mv moved dir' 'mv a spare' 'mv b a' 'mv spare b' 'chmod 640 private'
	'echo 3 >>log' 'rm loser' 'rm file/x' 'rmdir file' 'echo again >file' 'echo again >edited'
	'echo back >gone'
)

# job ENDING DIRECTORY: waits at a pipe, and notes each step that it has taken. This cluster loses
# track of an orphan, so the job stops by itself when its supervisor has gone.
write_script "$WORK/job" <<SCRIPT
stop_if_orphan() { read -r _ _ _ parent _ </proc/\$\$/stat; ((parent == PPID)) || exit; }
note() { echo >>\$1/steps; stop_if_orphan; }
echo \$SLURM_JOB_ID \$PPID \$(stat -fc %T .) >\$2/started; read -r <\$2/go
$(printf '%s; note $2\n' "${steps[@]:0:BEFORE_PUT}")
case \$1 in
	supervisor) exit ;;
	epilog) kill -KILL \$PPID; exit ;;
	put) stagehand put; stop_if_orphan ;;
	client) read -r <\$2/go2; stagehand put & echo \$! >\$2/client; wait ;;
esac
$(printf '%s; note $2\n' "${steps[@]:BEFORE_PUT}")
SCRIPT

# unstaged/N is the directory after N steps.
test_expect_success 'the steps of the job run unstaged, for the staged jobs to be compared with' '
	as_user mkdir -p "$WORK/unstaged/0" && cd "$WORK/unstaged/0" &&
	make_files old dir/f a b winner loser private log gone tree/leaf file edited same && cd .. &&
	for i in "${!steps[@]}"; do
		cp -a $i $((i + 1)) && (cd $((i + 1)) && as_user sh -ec "${steps[i]}") || return
	done
'

# start_job ENDING DIRECTORY: of the test's own, with the job's in it as run/. Sets $JOB and
# $SUPERVISOR.
start_job() {
	local kind
	install -d -o alice "$2" && cp -a "$WORK/unstaged/0" "$2/run" &&
		mkfifo -m 666 "$2"/{started,go,go2} &&
		install -o alice /dev/null "$2/steps" && exec 7<>"$2/started" 8<>"$2/go" &&
		submit --stage -w n1 -D "$NFS/${2#"$NFS_DISK"/}/run" -o "$2/said" \
			--wrap "exec $WORK/job $1 $2" &&
		read -rt 60 JOB SUPERVISOR kind <&7 && [[ $kind != fuse* ]]
}

is_traced() { ! grep -qs '^TracerPid:.0$' "/proc/$1/status"; }

# run_traced ENDING DIRECTORY STRACE_OPTION...: strace counts the calls of each thread separately.
run_traced() {
	local options=(-f -qq -o "$2/trace" "${@:3}") processes pid
	start_job "$1" "$2" || return
	if [[ $1 == epilog ]]; then
		echo "${options[*]}" >"$WORK/epilog.$JOB"
	else
		processes="$SUPERVISOR $(pgrep -x -P "$SUPERVISOR" stagehand | xargs)"
		strace "${options[@]}" -p "$processes" &
		for pid in $processes; do wait_until is_traced "$pid" || return; done
	fi
	echo >&8 && wait && wait_job
}

# A job that dies with its supervisor may have taken a step that it has not noted.
is_as_unstaged() {
	local taken
	taken=$(wc -l <"$1/steps")
	same_tree "$WORK/unstaged/$taken" "$1/run" >"$1/diff" 2>&1 && return
	((taken != BEFORE_PUT && taken != ${#steps[@]})) &&
		same_tree "$WORK/unstaged/$((taken + 1))" "$1/run" &>/dev/null && return
	echo "$1, after $taken steps:" && cat "$1"/{diff,said} && tail -n 3 "$1/trace"
	return 1
}

# The most calls of that kind that one thread made.
most_calls() {
	awk -v call="$1(" 'index($2, call) == 1 && ++made[$1] > most { most = made[$1] }
		END { print most + 0 }' "$2"
}

# crash_at_each ENDING CALL COUNT: a job for each N, several at once. The epilog and put run the
# same code as the supervisor, so they get every third N, unless CRASH_STRIDE says otherwise.
crash_at_each() {
	local count lanes=() lane status=0 run stride=${CRASH_STRIDE:-3}
	[[ $1 != supervisor ]] || stride=1
	new_nfs_workdir || return
	for ((count = 1; count <= $3; count += stride)); do
		run_traced "$1" "$PWD/$count" -e trace="$2" -e inject="$2:signal=KILL:when=$count" &
		lanes+=($!)
		((${#lanes[@]} < 8 && count + stride <= $3)) && continue
		for lane in "${lanes[@]}"; do wait "$lane" || status=1; done
		lanes=()
	done
	gc_on n1 || return
	for run in "$PWD"/*; do is_as_unstaged "$run" || status=1; done
	kills=$((kills + $(grep -l '= ?$' ./*/trace | wc -l))) # a call that never returned
	return $status
}

# Each group has the ways to do one thing, and a delivery has to use one of them.
groups=(
	'pwrite64 write' 'fsync fdatasync' 'mkdirat mkdir' 'symlinkat linkat'
	'renameat renameat2 rename' 'unlinkat unlink rmdir' 'fchmod fchmodat chmod'
)
all_calls=${groups[*]}

for ending in supervisor epilog put; do
	test_expect_success "a traced delivery by the $ending leaves what an unstaged job would" '
		new_nfs_workdir && CALLS=$PWD/whole/trace &&
		(run_traced $ending "$PWD/whole" -e trace="${all_calls// /,}") && is_as_unstaged whole
	'
	for group in "${groups[@]}"; do
		test_expect_success "nothing differs when the $ending is killed at ${group// /, }" '
			kills=0 failed=0 &&
			for call in $group; do
				count=$(most_calls $call "$CALLS") && echo "$count of $call" &&
				{ ((count == 0)) || crash_at_each $ending $call $count || failed=1; }
			done &&
			echo "$kills jobs were hit" && ((kills > 0 && failed == 0))
		'
	done
done

has_asked() {
	[[ -n $(find "/proc/$1/fd" -lname 'socket:*') ]] && grep -q '^State:.S' "/proc/$1/status"
}

test_expect_success 'nothing differs when a job kills a put that waits for the file server' '
	new_nfs_workdir && test_when_finished end_faults &&
	start_job client "$PWD/job" && echo >&8 &&
	wait_until eval "((\$(wc -l <job/steps) == BEFORE_PUT))" &&
	fault hang && echo >job/go2 &&
	wait_until test -s job/client && wait_until has_asked "$(<job/client)" &&
	kill -KILL "$(<job/client)" &&
	wait_until eval "((\$(wc -l <job/steps) == ${#steps[@]}))" &&
	end_faults && wait_job &&
	job_ended COMPLETED 0:0 && is_as_unstaged job
'

test_expect_success 'no scratch is left and no node is drained' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
