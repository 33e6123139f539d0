#!/bin/bash
test_description='Killing the supervisor or the epilog at each step of delivery loses nothing'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip

# The plugin calls this in place of the program. strace kills the process that makes the Nth call of
# one kind, for the action that $CLUSTER/crash names.
cat >"$CLUSTER/crashing" <<SCRIPT
#!/bin/sh
read -r action call count <"$CLUSTER/crash"
[ "\$2" = "\$action" ] || exec "$CLUSTER/bin/stagehand" "\$@"
exec /usr/bin/strace -D -f -qq -o "$SANDBOX/home/alice/trace.\$2" -e trace="\$call" \\
	-e inject="\$call:signal=KILL:when=\$count" "$CLUSTER/bin/stagehand" "\$@"
SCRIPT
chmod 755 "$CLUSTER/crashing"
echo "required $CLUSTER/lib/slurm/stagehand.so config=$CLUSTER/stagehand.yaml program=$CLUSTER/crashing" \
	>"$CLUSTER/plugstack.conf"
default_config
echo 'transfer: {threads: 1}' >>"$CLUSTER/stagehand.yaml"
cluster_start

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
	test "$kills" -gt 0
}

for action in task epilog; do
	for call in pwrite64 fsync mkdirat symlinkat linkat renameat unlinkat; do
		test_expect_success "$action: killed at each $call" "crash_at_each $action $call"
	done
done

test_expect_success 'no scratch is left and no node is drained' '
	scratch_is_removed &&
	no_node_is_drained
'

test_done
