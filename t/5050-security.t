#!/bin/bash
test_description='A user gains no access through the plugin'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

ROOT=$CLUSTER/scr/n1
mkdir -m 700 "$SANDBOX/vault"
echo secret >"$SANDBOX/vault/secret"
vault_is_untouched() {
	files_are "$SANDBOX/vault" secret && file_is "$SANDBOX/vault/secret" secret &&
		same "$(stat -c %U:%a "$SANDBOX/vault")" root:700
}
as_bob() { TEST_USER=bob as_user "$@"; }
# bob is given the file's path, since he cannot list the way to it.
only_root_finds_the_needle() {
	local file
	file=$(grep -rlx needle "$ROOT") && test_expect_code 1 as_bob cat "$file" 2>said &&
		has_line "Permission denied" said
}
hold_job() { submit --hold -w n1 "$@"; }
release_job() { scontrol release "$JOB" && wait_job; }
# wrap_program <SCRIPT: the plugin runs this until the test ends. The program is $CLUSTER/bin/real.
wrap_program() {
	mv "$CLUSTER/bin/stagehand" "$CLUSTER/bin/real" && test_when_finished install_stagehand &&
		install /dev/stdin "$CLUSTER/bin/stagehand"
}

test_expect_success 'a job cannot stage in what only root can read' '
	new_workdir &&
	run_job --stage-in="$SANDBOX/vault/secret" --wrap "cp secret loot" &&
	job_ended FAILED 66:0 && has_line "vault.*Permission denied" "$OUT"
'

test_expect_success 'the epilog does not deliver where only root can write' '
	new_workdir &&
	run_job --stage-chdir=yes --stage-out="secret:$SANDBOX/vault/" \
		--wrap "echo x >secret; kill -KILL \$PPID" &&
	has_line "vault.*Permission denied" "$OUT" &&
	vault_is_untouched && fetch_held_results
'

test_expect_success 'links in scratch lead neither delivery nor clean-up anywhere' '
	new_workdir &&
	run_job --stage-chdir=yes --stage-out="door/secret,door/*,file" \
		--wrap "ln -s $SANDBOX/vault door; ln -s $SANDBOX/vault/secret file; kill -KILL \$PPID" &&
	test -L file && same "$(grep -rls ^secret .)" "" &&
	fetch_held_results && same "$(grep -rls ^secret ~alice)" "" && scratch_is_removed &&
	vault_is_untouched
'

test_expect_success 'clean-up does not enter a mount in scratch' '
	new_workdir &&
	submit -w n1 --stage-scratch --wrap "mkdir \$STAGE_DIR/m; echo ready; sleep infinity" &&
	wait_for_line ^ready &&
	mount --bind "$SANDBOX/vault" "$ROOT/$JOB/m" &&
	scancel "$JOB" && wait_job &&
	SLURMD_NODENAME=n1 stagehand gc &&
	vault_is_untouched &&
	umount "$ROOT"/.stagehand/trash/*/held/m
'

test_expect_success 'what was put in a world-writable root beforehand is not used' '
	chmod 777 "$ROOT" &&
	for plant in "mkdir -m 777 \$0 && touch \$0/planted" "ln -s $SANDBOX/vault \$0"; do
		new_workdir &&
		hold_job --stage-scratch \
			--wrap "stat -c %U:%a:%F \$STAGE_DIR >seen; ls -A \$STAGE_DIR >>seen" &&
		as_bob sh -c "$plant" "$ROOT/$JOB" &&
		release_job &&
		file_is seen alice:700:directory || return 1
	done &&
	vault_is_untouched
'

test_expect_success 'a world-writable root is given the sticky bit' '
	same "$(stat -c %a "$ROOT")" 1777
'

test_expect_success "clean-up does not delete another user's files that were moved into scratch" '
	new_workdir && as_user mkdir -m 777 "$ROOT/shared" &&
	as_bob sh -c "mkdir -m 700 $ROOT/shared/private && echo his >$ROOT/shared/private/file" &&
	run_job -w n1 --stage-scratch --wrap "mv $ROOT/shared \$STAGE_DIR" &&
	SLURMD_NODENAME=n1 stagehand gc &&
	file_is "$ROOT"/.stagehand/trash/*/held/shared/private/file his
'

test_expect_success "trimming the cache spares another user's files that were moved into it" '
	new_workdir && make_files db/f && run_job -w n1 --stage-in=db::cache --wrap true &&
	as_user mkdir -m 777 "$ROOT/lab" &&
	as_bob sh -c "cd $ROOT/lab && mkdir -m 777 his && mkdir -m 700 his/secret &&
		echo his >his/secret/file" &&
	as_user mv "$ROOT/lab/his" "$ROOT/.stagehand/cache/61001/" && gc_on n1 && gc_on n1 &&
	file_is "$(find "$ROOT/.stagehand" -path "*/his/secret/file")" his
'

test_expect_success "clean-up does not take an account that it cannot look up for a container's" '
	new_workdir && cp /etc/passwd passwd && test_when_finished "cat $PWD/passwd >/etc/passwd" &&
	submit -w n1 --stage-scratch --wrap "echo ready; until [ -e go ]; do sleep 0.1; done" &&
	wait_for_line ^ready &&
	for id in 61002 200000; do
		install -D -o $id /etc/hosts "$ROOT/$JOB/of-$id/file" &&
		chown $id "$ROOT/$JOB/of-$id" || return 1
	done &&
	grep -vE "^(alice|bob):" passwd >/etc/passwd && touch go && wait_job && gc_on n1 &&
	test -e "$ROOT"/.stagehand/trash/*/held/of-61002/file &&
	test -e "$ROOT"/.stagehand/trash/*/held/of-200000/file &&
	cat passwd >/etc/passwd && gc_on n1 &&
	same "$(cd "$ROOT/.stagehand/trash" && basename -a */held/of-*)" of-61002
'

test_expect_success "an errand has none of root's descriptors, variables, groups or session" '
	new_workdir &&
	wrap_program <<-EOF &&
		#!/bin/sh
		[ \$2 != errand ] || (
			exec >$PWD/seen
			id -G
			ls -v /proc/\$\$/fd | xargs
			wc -c </proc/\$\$/environ
			echo \$((\$(ps -o sid= \$\$) - \$\$))
		)
		exec $CLUSTER/bin/real "\$@"
	EOF
	run_job --stage-scratch --wrap true &&
	file_is seen "$(id -G alice)" "0 1 2 10" 0 0
'

test_expect_success 'on its socket to root, a job can ask for room and nothing else' '
	new_workdir &&
	wrap_program <<-EOF &&
		#!/bin/sh
		[ \$2 != task ] || for request in "open 1" "close 1" "gc 1" 1 "room -1" "room 1"; do
			echo "\$request" >&5 && read -r answer <&5 &&
				echo "\$answer" | sed "s/%20/ /g" >>$PWD/answers
		done
		exec $CLUSTER/bin/real "\$@"
	EOF
	run_job --stage-scratch --wrap true && job_ended COMPLETED 0:0 &&
	same "$(head -n 4 answers | uniq)" "1;error=a job cannot ask that of root" &&
	has_line "error=.*no number of bytes" answers && same "$(sed -n 6p answers)" 1
'

test_expect_success "root's program takes no request for room as its first" '
	test_expect_code 2 "$CLUSTER/libexec/stagehand-root" room <<<1
'

test_expect_success 'a scratch that its owner swaps for a link is not followed' '
	new_workdir &&
	run_job -w n1 --stage-scratch \
		--wrap "mv \$STAGE_DIR \$STAGE_DIR.mine && ln -s $SANDBOX/vault \$STAGE_DIR" &&
	test -L "$ROOT/$JOB" &&
	vault_is_untouched
'

# Were it believed, gc would find its job long over, and remove it as one that never started.
forge_run() {
	local record='1;job=999;node=n1;owner=job;user=0;group=0;asked=1;scratch=;inode=0;index='
	mkdir -p "$ROOT/.stagehand/999.n1.x/work" && touch "$ROOT/.stagehand/999.n1.x/evidence" &&
		echo "$record;restarts=0;created=1;held_since=0" >"$ROOT/.stagehand/999.n1.x/record"
}
outcome_of_forgery() {
	SLURMD_NODENAME=n1 stagehand gc --json 2>said | jq -r ".runs[] | select(.job == 999) | .outcome"
}

test_expect_success 'a forged store is not believed' '
	mv "$ROOT/.stagehand" "$SANDBOX/old-store" && as_bob mkdir "$ROOT/.stagehand" && forge_run &&
	same "$(outcome_of_forgery)" "" &&
	same "$(stat -c %U "$ROOT/.stagehand")" root &&
	test -e "$ROOT"/.stagehand.found-*/999.n1.x/evidence
'

test_expect_success 'a record that anyone but root could have written is not believed' '
	forge_run && run=$ROOT/.stagehand/999.n1.x &&
	for path in "$run/record" "$run"; do
		for change in "chown bob" "chmod g+w"; do
			$change "$path" &&
			same "$(outcome_of_forgery)" failed && has_line "is not trusted" said &&
			test -e "$run/evidence" && chown root "$path" && chmod g-w "$path" || return 1
		done
	done &&
	same "$(outcome_of_forgery)" delivered && test ! -e "$run"
'

test_expect_success 'a job that rewrites its own record still acts only as its user' '
	new_workdir &&
	run_script -w n1 --stage-chdir=yes <<-EOF &&
		echo x >secret
		sed -i -e "s|origin=[^;]*|origin=$SANDBOX/vault|" \
			-e "s|output=[^;]*|output=$SANDBOX/vault/secret|" "\$SLURM_STAGEHAND_WORKSPACE/context"
		cp "\$SLURM_STAGEHAND_WORKSPACE/context" $PWD/rewritten
		kill -KILL \$PPID
	EOF
	has_line "origin=$SANDBOX/vault;" rewritten &&
	file_is "$ROOT"/.stagehand/"$JOB".*/held/secret x &&
	vault_is_untouched
'

test_expect_success 'a forged plan that reaches outside scratch fails the job' '
	new_workdir &&
	run_job --export="ALL,SLURM_STAGEHAND_PLAN=1;stage-in=/etc/hosts:../../../home/alice/x" \
		--wrap "echo ran" &&
	job_ended FAILED 66:0 && has_line "outside the scratch directory" "$OUT" && test ! -e ~alice/x
'

test_expect_success 'a step with a forged owner does not run' '
	new_workdir &&
	run_job --stage-scratch --wrap "SLURM_STAGEHAND_OWNER=../../x srun echo ran" &&
	has_line "does not name a step" "$OUT" &&
	has_no_line ^ran "$OUT"
'

test_expect_success 'the environment of a job reaches none of our programs' '
	new_workdir &&
	echo "scratch: {roots: [$SANDBOX/vault]}" | write_file evil.yaml &&
	variables=LD_PRELOAD=/nonexistent.so,PATH=$PWD,STAGEHAND_CONFIG=$PWD/evil.yaml &&
	run_job --stage-chdir=yes --export="ALL,$variables,SLURMD_NODENAME=../../vault" \
		--wrap "pwd >where; /bin/cat /proc/\$PPID/environ >theirs" &&
	job_ended COMPLETED 0:0 &&
	came_from_scratch where &&
	cmp /dev/null theirs &&
	vault_is_untouched
'

test_expect_success 'a TMPDIR that points at what only root can write is not used' '
	use_config <<<"scratch: {roots: [\$TMPDIR], state_dir: $CLUSTER/state-dir}" &&
	new_workdir &&
	run_job --stage-chdir=yes --export="ALL,TMPDIR=$SANDBOX/vault" --wrap "pwd >where" &&
	has_line "^(/var)?/tmp/$JOB" where &&
	vault_is_untouched
'

test_expect_success 'another user can read neither scratch nor held results' '
	new_workdir && as_user mkdir -m 555 closed &&
	submit_script -w n1 --stage-chdir=yes <<-\EOF &&
		echo needle >closed/x
		until [ -e $STAGE_ORIGIN/go ]; do echo ready; sleep 0.1; done
		chmod 777 .
	EOF
	wait_for_line ^ready &&
	only_root_finds_the_needle && touch go && wait_job && only_root_finds_the_needle
'

test_expect_success 'a job with --stage keeps no capability' '
	new_workdir && make_files big/f &&
	submit_script --stage --stage-exclude=big <<-EOF &&
		cat /proc/{self,\$PPID}/status | grep -E "^Cap(Inh|Prm|Eff|Amb)" | cut -f2 | sort -u
		srun grep ^CapPrm /proc/self/status
		grep -F " $PWD" /proc/self/mountinfo
		echo ready; sleep infinity
	EOF
	wait_for_line ^ready && cat /proc/self/mountinfo >"$SANDBOX/mounts-outside" &&
	scancel "$JOB" && wait_job &&
	same "$(grep -oE "[0-9a-f]{16}$" "$OUT" | xargs)" "0000000000000000 0000000000000000"
'

test_expect_success 'the mounts of a job with --stage are nosuid, nodev and its own' '
	same "$(grep -c " rw,nosuid,nodev" "$OUT")" 3 &&
	same "$(grep -c "^[0-9]* [0-9]* " "$OUT")" 3 &&
	has_no_line "$PWD" "$SANDBOX/mounts-outside"
'

test_expect_success 'a plan is parsed by a process that has no capability' '
	new_workdir && trace=$SANDBOX/trace && slurmd=$(<"$CLUSTER/run/slurmd-n1.pid") &&
	{ strace -f -s 1000 -o "$trace" -e trace=capset,write,sendto -p "$slurmd" 2>"$trace.said" & } &&
	tracer=$! && test_when_finished "kill $tracer; wait $tracer || true" &&
	wait_for_line attached "$trace.said" && run_job -w n1 --stage --stage-scratch=1M --wrap true &&
	job_ended COMPLETED 0:0 && has_line "staged .* in place" "$OUT" &&
	parser=$(grep -m1 -oP "^\d+(?= +write\(.*value=1%3Bplan)" "$trace") &&
	grep -m1 "^$parser " "$trace" >first &&
	has_line "capset.*effective=0, permitted=0, inheritable=0" first
'

test_expect_success 'the mounts of --stage are made with CAP_SYS_ADMIN alone' '
	has_line "capset.*effective=1<<CAP_SYS_ADMIN, permitted=1<<CAP_SYS_ADMIN, inheritable=0" \
		"$trace"
'

test_expect_success 'root finds the size for scratch.limit in the text of a plan' '
	has_line "sendto.*;owner=job;.*;size=1048576;" "$trace"
'

test_expect_success 'a job that rewrites its origin gets no mount on the system or on its home' '
	for origin in /etc "$SANDBOX/home/alice"; do
		new_workdir &&
		run_script --stage <<-EOF &&
			sed -i "s,;origin=[^;]*,;origin=$origin," \$SLURM_STAGEHAND_WORKSPACE/context
			srun echo ran
			sed -i "s,;origin=[^;]*,;origin=$PWD," \$SLURM_STAGEHAND_WORKSPACE/context
		EOF
		has_no_line "^ran" "$OUT" &&
		has_line "error: .*(belongs to someone else|your home directory)" "$OUT" || return
	done
'

test_expect_success 'a step gets no mount of an excluded directory that has become a link' '
	new_workdir && make_files big/f &&
	submit_script --stage --stage-exclude=big <<-\EOF &&
		echo ready; until [ -e ../go.$SLURM_JOB_ID ]; do sleep 0.1; done
		srun echo ran
	EOF
	wait_for_line ^ready &&
	rm -r big && as_user ln -s /etc big && make_files "../go.$JOB" && wait_job &&
	has_no_line "^ran" "$OUT" && has_line "error: cannot mount .*big" "$OUT"
'

# covers PATH: whether the plugin mounts a copy there for a job that has rewritten its own records.
covers() {
	new_workdir && make_files data/forged &&
		run_script --stage-data=data <<-EOF &&
			sed -i 's,path%3D$PWD/data,path%3D$1,' \$SLURM_STAGEHAND_WORKSPACE/context
			srun cat $1/forged
			sed -i 's,path%3D$1,path%3D$PWD/data,' \$SLURM_STAGEHAND_WORKSPACE/context
		EOF
		grep -q ^data/forged "$OUT"
}
is_refused() { ! covers "$1" && has_line "error: $1 .*$2" "$OUT"; }

LAB=$SANDBOX/lab
mkdir -m 755 "$LAB"{,/closed} && mkdir -m 777 "$LAB/open" && mkdir -m 1777 "$LAB/sticky"

test_expect_success "a copy covers another's directory only if the user can replace all of it" '
	covers "$LAB/open" &&
	is_refused "$LAB/closed" stage.shared &&
	is_refused "$LAB/sticky" stage.shared
'

test_expect_success 'a copy covers a directory that lies below stage.shared or stage.sealed' '
	add_config "stage: {shared: [$LAB/closed], sealed: [$LAB/sticky]}" &&
	covers "$LAB/closed" && covers "$LAB/sticky" && is_refused "$LAB" stage.shared
'

test_expect_success 'a copy does not cover a directory that lies behind a link in stage.sealed' '
	add_config "stage: {shared: [$LAB/closed], sealed: [$LAB/sticky]}" &&
	as_user ln -s "$SANDBOX" "$LAB/sticky/link" &&
	is_refused "$LAB/sticky/link/lab" "reached by a link"
'

test_expect_success 'no setting lets a copy cover the system or a home' '
	add_config "stage: {shared: [/]}" && TEST_USER=bob make_files "$SANDBOX/home/bob/data/f" &&
	mode=$(stat -c %a "$SANDBOX/home/bob") && test_when_finished "chmod $mode $SANDBOX/home/bob" &&
	chmod 777 "$SANDBOX/home/bob" &&
	for path in /etc /etc/default /usr /usr/lib /var; do
		is_refused "$path" "part of the system" || return
	done &&
	for path in "$SANDBOX"/home{,/alice,/bob,/bob/data}; do
		is_refused "$path" "home directory" || return
	done
'

test_expect_success 'a job with cached data keeps no capability' '
	new_workdir && make_files data/{f,closed} && chmod 0 data/closed &&
	run_script --stage-data=data <<-EOF &&
		grep ^CapPrm /proc/self/status
		grep -F " $PWD/data" /proc/self/mountinfo
	EOF
	has_line "^CapPrm:.0{16}$" "$OUT"
'

test_expect_success 'the mounts of cached data are nosuid and nodev' '
	same "$(grep -c " rw,nosuid,nodev" "$OUT")" 2 &&
	same "$(grep -c "^[0-9]* [0-9]* " "$OUT")" 2
'

test_expect_success 'options past the limits are refused at submission' '
	job_is_refused "more than 10000 names" --stage-in="$(printf "{a,b}%.0s" {1..40})" --wrap true &&
	job_is_refused "limit of 64 KiB" --stage-in="$(seq -s, 20000)" --wrap true
'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
