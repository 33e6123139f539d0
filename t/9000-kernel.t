#!/bin/bash
# It runs inside t/tools/guest: ./dev kernel t/9000-kernel.t
test_description='Staging on the NFS client and the memory controller of a real kernel'
. "$(dirname "$0")/sharness.d/setup.bash"
[[ -n ${STAGEHAND_GUEST-} ]] || bail_out "run this with ./dev kernel"
cluster_start

# in_mount MOUNT: enters a new directory on the server's disk; $ON_NFS is its name in that mount.
in_mount() {
	local dir
	dir=$(as_user mktemp -d "$EXPORT/alice/work.XXXXXX") && cd "$dir" &&
		ON_NFS=$1/alice/${dir##*/} ON_OTHER=$OTHER_CLIENT/alice/${dir##*/}
}

# calls MOUNT: how many of each kind it has made.
calls() {
	awk -v mount="$1" '$1 == "device" { here = $5 == mount }
		here && /^[ \t]+[A-Z_]+:/ { print $1, $2 }' /proc/self/mountstats
}

for mount in "$V3" "$V4"; do
	test_expect_success "${mount##*/}: results return to a private, root-squashed home" '
		in_mount "$mount" && make_files in &&
		run_script -D "$ON_NFS" --stage-in=in <<<"pwd >where" &&
		job_ended COMPLETED 0:0 && came_from_scratch where
	'

	test_expect_success \
		"${mount##*/}: --stage and --stage-env follow another client in a private home" '
		in_mount "$mount" && make_files run/{in,gone,big/f} env/{pyvenv.cfg,lib/old} &&
		submit_script -D "$ON_NFS/run" -o "$ON_NFS/run/out" \
			--stage --stage-exclude=big --stage-env=../env <<-\EOF &&
			echo ready; until [ -e STOPCAR ]; do sleep 0.2; done
			srun stat -fc %T . big ../env >fs
			mv in moved; rm gone ../env/lib/old; touch ../env/lib/new
		EOF
		wait_for_line ^ready run/out && as_user touch "$ON_OTHER/run/STOPCAR" &&
		wait_job && cat run/out && job_ended COMPLETED 0:0 &&
		same "$(sed 1d run/fs | xargs)" "nfs overlayfs" && has_no_line nfs <(head -n 1 run/fs) &&
		files_are . run/{out,fs,moved,STOPCAR,big/f} env/{pyvenv.cfg,lib/new}
	'

	test_expect_success "${mount##*/}: the cache notices what another client has rewritten" '
		in_mount "$mount" && write_file db/f <<<old &&
		run_script -w n1 -D "$ON_NFS" <<-EOF &&
			srun --stage-in=db::cache true
			ls -l db >/dev/null; echo newer >$ON_OTHER/db/f
			srun --stage-in=db::cache cat db/f
		EOF
		has_line ^newer "$OUT"
	'
done

# The figures are printed, for docs/performance.md.
for mount in "$V3" "$V4"; do
	most=$([[ $mount == "$V3" ]] && echo 9 || echo 13)
	test_expect_success "${mount##*/}: a job's changed inputs return in at most $most calls each" '
		in_mount "$mount" &&
		as_user bash -c "mkdir d; for i in {1..300}; do echo old >d/\$i; done" &&
		start=$(rpc_count "$mount") &&
		submit_script -D "$ON_NFS" -o "$SANDBOX/home/alice/out" --stage-in=d <<-EOF &&
			for f in d/*; do echo new >\$f; done
			echo ready $mount; until [ -e $PWD/go ]; do sleep 0.2; done
		EOF
		wait_for_line "^ready $mount" "$SANDBOX/home/alice/out" &&
		staged=$(rpc_count "$mount") && calls "$mount" >"$SANDBOX/before" &&
		touch go && wait_job && job_ended COMPLETED 0:0 && same "$(sort -u d/*)" new &&
		calls "$mount" | paste "$SANDBOX/before" - |
			awk "\$4 - \$2 > 30 { printf \"%s %.1f \", \$1, (\$4 - \$2) / 300 }" &&
		returned=$(($(rpc_count "$mount") - staged)) &&
		echo "calls for 300 files: $((staged - start)) in, $returned out" &&
		((returned >= 300 && returned <= 300 * most))
	'
done

test_expect_success 'an ACL of NFSv4 stays on a file that is replaced' '
	in_mount "$V4" && make_files f && as_user setfacl -m u:bob:rw f && before=$(getfacl f) &&
	run_script -D "$ON_NFS" --stage-in=f <<<"echo new >f" &&
	file_is f new && same "$(getfacl f)" "$before" && files_are . f
'

test_expect_success 'tasks on two clients of NFSv4 share an appended file' '
	in_mount "$V4" && make_files rows &&
	submit_script -D "$ON_OTHER" -a 1-3 --stage-in=rows <<<"echo row >>rows" && other=$JOB &&
	run_script -D "$ON_NFS" -a 1-3 --stage-in=rows <<<"echo row >>rows" && wait_job "$other" &&
	same "$(uniq -c rows | xargs)" "1 rows 6 row" && files_are . rows
'

test_expect_success 'with scratch.limit and project quotas, a job gets only what it asked for' '
	truncate -s 300M "$SANDBOX/disk.img" && mkfs.ext4 -q -O quota,project "$SANDBOX/disk.img" &&
	mount -o loop,prjquota "$SANDBOX/disk.img" "$CLUSTER/scr/n1" &&
	test_when_finished "umount -l $CLUSTER/scr/n1" &&
	add_config "  limit: true" && new_workdir &&
	run_script -w n1 --stage-scratch=20M \
		<<<"head -c 19M /dev/zero >\$TMPDIR/a && ! head -c 9M /dev/zero >\$TMPDIR/b" &&
	job_ended COMPLETED 0:0 && has_line "quota exceeded" "$OUT"
'

test_expect_success 'returning a large file to a slow server does not get the job killed' '
	in_mount "$V4" && slow_network rate 160mbit &&
	run_script -D "$ON_NFS" --mem=100M --stage-chdir=yes <<-\EOF &&
		cat /sys/fs/cgroup$(sed "s/^0:://; s,/step_.*,," /proc/self/cgroup)/memory.max
		head -c 200M /dev/urandom >result
	EOF
	has_line "^$((100 << 20))$" "$OUT" &&
	job_ended COMPLETED 0:0 && same "$(stat -c %s result)" $((200 << 20))
'

# Emulation makes a sample so costly that a short step would be missed.
test_expect_success "the job's cgroup shows the CPU time of a process that a step has detached" '
	new_workdir && add_config "receipt: {advise_after: 2s}" &&
	PATIENCE=200 run_script --stage-scratch -c 16 --mem=200M <<-\EOF &&
		srun bash -c "(timeout 50 sh -c \"while :; do :; done\" &); sleep 50"
	EOF
	has_line "used at most (0[.][3-9]|[1-9])[.0-9]* of its 16 CPUs" "$OUT"
'

test_done
