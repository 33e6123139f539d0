#!/bin/bash
test_description='Killing the supervisor or the epilog at each step of delivery loses nothing'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip

# The plugin calls these in place of the programs. strace kills each process that makes the Nth call
# of one kind, in the task's program or in root's and its errands, as $CLUSTER/crash says.
crashing() {
	install /dev/stdin "$CLUSTER/$1" <<SCRIPT
#!/bin/sh
read -r action call count <"$CLUSTER/crash"
[ "\${2:-\$1}" = "\$action" ] || exec "$2" "\$@"
exec /usr/bin/strace -D -f -qq -o "$SANDBOX/home/alice/trace.\$action" -e trace="\$call" \\
	-E $NO_LEAK_CHECK -e inject="\$call:signal=KILL:when=\$count" "$2" "\$@"
SCRIPT
}
echo "required $CLUSTER/lib/slurm/stagehand.so config=$CLUSTER/stagehand.yaml" \
	"program=$CLUSTER/crashing" >"$CLUSTER/plugstack.conf"
default_config
echo 'transfer: {threads: 1}' >>"$CLUSTER/stagehand.yaml"
cluster_start
mv "$CLUSTER"/libexec/{stagehand-root,real}
crashing crashing "$CLUSTER/bin/stagehand"
crashing libexec/stagehand-root "$CLUSTER/libexec/real"

# A changed input, an older file, a new one, a link, and a directory large enough to be made hidden.
write_script "$SANDBOX/home/alice/work" <<'SCRIPT'
echo changed >input; echo newer >older; seq 200000 >new; ln -s new link
mkdir many; for i in {1..8}; do echo $i >many/$i; done
touch "$STAGE_ORIGIN/ran"
[[ $1 == task ]] || kill -KILL $PPID
SCRIPT

all_is_whole() {
	files_are . ran input older new link many/{1..8} "replaced-$JOB/older" &&
		file_is input changed && file_is older newer && file_is "replaced-$JOB/older" older &&
		seq 200000 | cmp - new && same "$(cat many/* | xargs)" "1 2 3 4 5 6 7 8"
}

# crash_at_each ACTION CALL: with N = 1, 2, ... until the process no longer makes that many.
crash_at_each() {
	local count kills=0
	for ((count = 1; ; count++)); do
		echo "$1 $2 $count" >"$CLUSTER/crash"
		new_nfs_workdir && make_files input older &&
			srun -w n1 -D "$ON_NFS" --stage-in=input "$SANDBOX/home/alice/work" "$1"
		JOB=$(squeue -h -t all -S -i -o %A | head -n 1)
		wait_job && SLURMD_NODENAME=n1 stagehand gc || return
		[[ ! -e ran ]] || all_is_whole || return
		grep -q '= ?$' "$SANDBOX/home/alice/trace.$1" || break # a call that never returned
		kills=$((kills + 1))
	done
	test -e ran && test "$kills" -gt 0
}

declare -A victims=([task]=supervisor [close]=epilog)
for action in task close; do
	for call in pwrite64 fsync mkdirat symlinkat linkat renameat unlinkat unlink; do
		test_expect_success "nothing is lost when the ${victims[$action]} is killed at any $call" '
			crash_at_each $action $call
		'
	done
done

test_expect_success "no kill has left a dead link in the user's list of runs" '
	links=$CLUSTER/scr/n1/.stagehand/users/$(id -u alice) &&
	test -d "$links" &&
	same "$(find "$links" -xtype l)" ""
'

test_expect_success 'no scratch is left and no node is drained' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
