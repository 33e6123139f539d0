#!/bin/bash
test_description='What each version of the formats stored opens in this release'
. "$(dirname "$0")/sharness.d/setup.bash"

default_config() {
	echo 'scratch: {roots: [/run/node/scr], state_dir: /run/node/state}' >"$CLUSTER/stagehand.yaml"
}
cluster_start NodeName=n1 FirstJobId=100

fresh_node() { cd / && rm -rf /run/node && store_node && cd /run/node/home || return; }
# sbatch without the plugin passes on a plan as it is, like one that has waited in the queue.
submit_stored_plan() {
	sed "s|^PlugStackConfig=.*|PlugStackConfig=/dev/null|" "$SLURM_CONF" >"$SANDBOX/plain.conf" &&
		SLURM_CONF=$SANDBOX/plain.conf SLURM_STAGEHAND_PLAN=$STORED_PLAN submit "$@"
}

# shellcheck source=formats/version-1.sh
. "$SOURCE_DIR/t/formats/version-1.sh"

test_expect_success 'version-1: a queued job runs by its plan, from the cache entry' '
	fresh_node &&
	submit_stored_plan \
		--wrap "readlink data >log; cat data/sub/b input >result; echo new >state" &&
	wait_job &&
	job_ended COMPLETED 0:0 &&
	has_line "2 files \(18 B\) came from the node.s cache" "$OUT" &&
	has_line /v5f9546d0/ log &&
	file_is closed/result data/sub/b input &&
	file_is state new
'

test_expect_success 'version-1: gc delivers what is held, and nothing a second time' '
	fresh_node && rm log &&
	SLURMD_NODENAME=n1 stagehand gc >"$SANDBOX/out" &&
	file_is "$SANDBOX/out" "job 41 on n1: delivered" &&
	files_are . data/a data/sub/b input state closed/result &&
	file_is closed/result 42
'

test_expect_success 'version-1: a run that is killed after the upgrade is delivered' '
	fresh_node && run=$(echo /run/node/scr/.stagehand/41.*) scratch=/run/node/scr/41 &&
	mv "$run/held" $scratch && rm "$run"/work/{concluded,undelivered} &&
	sed -i "s/inode=19/inode=$(stat -c %i $scratch)/; s/held_since=[0-9]*/held_since=0/" \
		"$run/record" &&
	identity=$(stat -c %i.%.9W $scratch | sed -E "s/\.0*([0-9]+)$/.\1/") &&
	sed -i "s/identity=[^;]*/identity=$identity/" "$run/work/context" &&
	gc_on n1 && file_is closed/result 42 && test ! -e $scratch && test ! -e "$run"
'

test_expect_success 'version-1: recover lists and fetches held results' '
	fresh_node &&
	as_user stagehand recover >"$SANDBOX/out" &&
	has_line "^41 +n1 .*/run/node/home" "$SANDBOX/out" &&
	as_user stagehand recover 41 &&
	file_is closed/result 42
'

test_expect_success 'version-1: a requeued job gets back what its list names' '
	fresh_node &&
	store_resume_list 41 &&
	SLURM_RESTART_COUNT=1 SLURM_JOB_ID=41 \
		as_user stagehand run --stage-in=input --stage-checkpoint=state -- cp log resumed &&
	file_is resumed log
'

test_expect_success 'version-1: gc evicts a cache entry' '
	fresh_node && add_config "cache: {max_size: 1B}" &&
	cache=/run/node/scr/.stagehand/cache/61001 && test -n "$(ls $cache)" &&
	SLURMD_NODENAME=n1 stagehand gc &&
	same "$(ls $cache)" ""
'

# shellcheck source=formats/version-2.sh
. "$SOURCE_DIR/t/formats/version-2.sh"

# fresh_copy held|killed
fresh_copy() {
	cd / && rm -rf /run/node "$SANDBOX/home/alice/.stagehand" && "store_$1_copy" &&
		cd "$V2_ORIGIN" || return
}
copy_has_arrived() {
	files_are . same early edited new moved/a big/x rows && test ! -e dir && file_is big/x big/x &&
		file_is edited changed && file_is new old && file_is moved/a dir/a &&
		file_is rows rows other 1 2 && has_line ^slurm-42.out slurm-42.out
}

for state in held killed; do
	test_expect_success "version-2: gc delivers each change of a $state job with --stage once" '
		fresh_copy $state && gc_on n1 && copy_has_arrived && test ! -e "$V2_RUN"
	'

	test_expect_success "version-2: gc keeps what the user changed after a $state job" '
		fresh_copy $state && echo mine | tee same early theirs && echo later >>rows && gc_on n1 &&
		file_is same mine && file_is early mine && file_is theirs mine &&
		same "$(sort rows | xargs)" "1 2 later other rows" &&
		files_are . same early theirs edited new moved/a big/x rows
	'

	test_expect_success "version-2: a file that the user and a $state job rewrote is kept twice" '
		fresh_copy $state && echo mine >edited && gc_on n1 &&
		file_is edited mine && file_is edited.42.n1 changed
	'

	test_expect_success "version-2: what a cleaner took from a $state copy stays in the origin" '
		fresh_copy $state && rm "$V2_WORK/canary" "$V2_COPY/same" && gc_on n1 &&
		file_is same same && file_is gone gone && file_is edited changed
	'
done

test_expect_success 'version-2: recover lists and fetches a held job with --stage' '
	fresh_copy held && as_user stagehand recover >"$SANDBOX/out" &&
	has_line "^42 +n1 .*$V2_ORIGIN" "$SANDBOX/out" &&
	as_user stagehand recover 42 && copy_has_arrived
'

test_expect_success 'version-2: a delivery that fails again loses nothing for the next' '
	fresh_copy held && chown root . dir && gc_on n1 && test -d "$V2_RUN" &&
	chown alice . dir && gc_on n1 && copy_has_arrived
'

test_expect_success 'version-2: a file that left the copy of an ended job stays in the origin' '
	fresh_copy held && rm "$V2_COPY/same" && gc_on n1 && copy_has_arrived
'

test_expect_success 'version-2: deletions wait while their record cannot be read' '
	fresh_copy held && chmod 0 "$V2_WORK/returned" && gc_on n1 && test -d "$V2_RUN" &&
	chmod 600 "$V2_WORK/returned" && as_user stagehand recover 42 && copy_has_arrived
'

# Version 2 let the script of a job on several nodes reach their large files through links.
test_expect_success 'version-2: a held link into .stagehand-steps-* is recovered as the file' '
	fresh_node && new_workdir && as_user mkdir -m 555 out && add_config "transfer: {gather: 1G}" &&
	run_script --stage-chdir=yes <<-\EOF && job_ended FAILED 74:0 &&
		far=$STAGE_ORIGIN/.stagehand-steps-$SLURM_JOB_ID.0/1/n2
		mkdir -p $far; echo large >$far/big; ln -s $far/big out/big
	EOF
	sed -i "s/$/;nodes=2;log=rows;handles_links=0/" \
		/run/node/scr/.stagehand/"$JOB".*/work/context &&
	chmod 755 out && as_user stagehand recover "$JOB" 2>said &&
	test ! -L out/big && file_is out/big large &&
	has_line "through $PWD/.stagehand-steps-$JOB.0" said
'

test_done
