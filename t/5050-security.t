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
hold_job() { submit --hold -w n1 "$@"; }
release_job() { scontrol release "$JOB" && wait_job; }

test_expect_success 'what only root can read or write is out of reach of a plan' '
	new_workdir &&
	run_job --stage-in="$SANDBOX/vault/secret" --wrap "cp secret loot" &&
	job_ended FAILED 66:0 &&
	run_job --stage-chdir=yes --stage-out="secret:$SANDBOX/vault/" --wrap "echo x >secret; kill -KILL \$PPID" &&
	vault_is_untouched
'

test_expect_success 'links in scratch lead neither delivery nor clean-up anywhere' '
	new_workdir &&
	run_job --stage-chdir=yes --stage-out="door/secret,door/*,file" \
		--wrap "ln -s $SANDBOX/vault door; ln -s $SANDBOX/vault/secret file; kill -KILL \$PPID" &&
	! grep -rs ^secret . --exclude="slurm-*" &&
	scratch_is_removed &&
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
		hold_job --stage-scratch --wrap "stat -c %U:%a:%F \$STAGE_DIR >seen; ls -A \$STAGE_DIR >>seen" &&
		as_bob sh -c "$plant" "$ROOT/$JOB" &&
		release_job &&
		file_is seen alice:700:directory || return 1
	done &&
	vault_is_untouched
'

test_expect_success 'such a root is given the sticky bit' '
	same "$(stat -c %a "$ROOT")" 1777
'

test_expect_success "clean-up does not delete another user's files that were moved into scratch" '
	new_workdir && as_user mkdir -m 777 "$ROOT/shared" &&
	as_bob sh -c "mkdir -m 700 $ROOT/shared/private && echo his >$ROOT/shared/private/file" &&
	run_job -w n1 --stage-scratch --wrap "mv $ROOT/shared \$STAGE_DIR" &&
	SLURMD_NODENAME=n1 stagehand gc &&
	file_is "$ROOT"/.stagehand/trash/*/held/shared/private/file his
'

test_expect_success 'a scratch that its owner swaps for a link is not followed' '
	new_workdir &&
	run_job -w n1 --stage-scratch --wrap "mv \$STAGE_DIR \$STAGE_DIR.mine && ln -s $SANDBOX/vault \$STAGE_DIR" &&
	test -L "$ROOT/$JOB" &&
	vault_is_untouched
'

test_expect_success 'a forged store and record are not believed' '
	mv "$ROOT/.stagehand" "$SANDBOX/old-store" &&
	as_bob mkdir -p "$ROOT/.stagehand/999.n1.x/work" &&
	echo "1;job=999;node=n1;scratch=$SANDBOX/vault;inode=$(stat -c %i "$SANDBOX/vault");user=0;group=0" |
		as_bob tee "$ROOT/.stagehand/999.n1.x/record" &&
	same "$(SLURMD_NODENAME=n1 stagehand gc --json | jq -r "[.runs[] | select(.job == 999)] | length")" 0 &&
	same "$(stat -c %U "$ROOT/.stagehand")" root &&
	vault_is_untouched
'

test_expect_success 'a job that rewrites its own record still acts only as its user' '
	new_workdir &&
	run_script -w n1 --stage-chdir=yes <<-EOF &&
		echo x >secret
		sed -i "s|origin=[^;]*|origin=$SANDBOX/vault|; s|output=[^;]*|output=$SANDBOX/vault/secret|" \
			"\$SLURM_STAGEHAND_WORKSPACE/context"
		kill -KILL \$PPID
	EOF
	vault_is_untouched
'

test_expect_success 'a forged plan or owner fails the job, and no more' '
	new_workdir &&
	run_job --export="ALL,SLURM_STAGEHAND_PLAN=1;stage-in=/etc/hosts:../../x" --wrap "echo ran" &&
	job_ended FAILED 66:0 &&
	run_job --stage-scratch --wrap "SLURM_STAGEHAND_OWNER=../../x srun echo ran" &&
	has_line "does not name a step" "$OUT" &&
	has_no_line ^ran "$OUT"
'

test_expect_success 'the environment of a job reaches none of our programs' '
	new_workdir &&
	echo "scratch: {roots: [$SANDBOX/vault]}" | write_file evil.yaml &&
	run_job --stage-chdir=yes \
		--export="ALL,LD_PRELOAD=/nonexistent.so,PATH=$PWD,STAGEHAND_CONFIG=$PWD/evil.yaml,SLURMD_NODENAME=../../vault" \
		--wrap "pwd >where; /bin/cat /proc/\$PPID/environ >theirs" &&
	came_from_scratch where &&
	test_must_be_empty theirs &&
	vault_is_untouched
'

test_expect_success 'a TMPDIR that points at what only root can write is not used' '
	use_config <<<"scratch: {roots: [\$TMPDIR], state_dir: $CLUSTER/state-dir}" &&
	new_workdir &&
	run_job --stage-chdir=yes --export="ALL,TMPDIR=$SANDBOX/vault" --wrap "pwd >where" &&
	has_line "^/tmp/$JOB" where &&
	vault_is_untouched
'

test_expect_success 'another user can read neither scratch nor held results' '
	new_workdir && as_user mkdir -m 555 closed &&
	submit -w n1 --stage-chdir=yes \
		--wrap "echo needle >closed/x; until [ -e \$STAGE_ORIGIN/go ]; do echo ready; sleep 0.1; done; chmod 777 ." &&
	wait_for_line ^ready &&
	! as_bob grep -rs needle "$ROOT" &&
	touch go && wait_job &&
	grep -rq needle "$ROOT" &&
	! as_bob grep -rs needle "$ROOT"
'

test_expect_success 'options past the limits are refused at submission' '
	job_is_refused "more than 10000 names" --stage-in="$(printf "{a,b}%.0s" {1..40})" --wrap true &&
	job_is_refused "limit of 64 KiB" --stage-in="$(seq -s, 20000)" --wrap true &&
	no_node_is_drained
'

test_done
