#!/bin/bash
test_description='What each version of the formats stored opens in this release'
. "$(dirname "$0")/sharness.d/setup.bash"

default_config() { echo 'scratch: {roots: [/run/node/scr], state_dir: /run/node/state}' >"$CLUSTER/stagehand.yaml"; }
cluster_start NodeName=n1 FirstJobId=100

fresh_node() { cd / && rm -rf /run/node && store_node && cd /run/node/home || return; }
# sbatch without the plugin passes on a plan as it is, like one that has waited in the queue.
submit_stored_plan() {
	sed "s|^PlugStackConfig=.*|PlugStackConfig=/dev/null|" "$SLURM_CONF" >"$SANDBOX/plain.conf" &&
		SLURM_CONF=$SANDBOX/plain.conf SLURM_STAGEHAND_PLAN=$STORED_PLAN submit "$@"
}

for format in "$SOURCE_DIR"/t/formats/version-*.sh; do
	# shellcheck source=formats/version-1.sh
	. "$format"
	version=$(basename "$format" .sh)

	test_expect_success "$version: a queued job runs by its plan, from the cache entry" '
		fresh_node &&
		submit_stored_plan --wrap "readlink data >log; cat data/sub/b input >result; echo new >state" && wait_job &&
		job_ended COMPLETED 0:0 &&
		has_line "2 files \(18 B\) came from the node.s cache" "$OUT" &&
		has_line /v5f9546d0/ log &&
		file_is closed/result data/sub/b input &&
		file_is state new
	'

	test_expect_success "$version: gc delivers what is held, and nothing a second time" '
		fresh_node && rm log &&
		SLURMD_NODENAME=n1 stagehand gc >"$SANDBOX/out" &&
		file_is "$SANDBOX/out" "job 41 on n1: delivered" &&
		files_are . data/a data/sub/b input state closed/result &&
		file_is closed/result 42
	'

	test_expect_success "$version: a run that was live at the upgrade, and then killed, is delivered" '
		fresh_node && run=$(echo /run/node/scr/.stagehand/41.*) scratch=/run/node/scr/41 &&
		mv "$run/held" $scratch && rm "$run"/work/{concluded,undelivered} &&
		sed -i "s/inode=19/inode=$(stat -c %i $scratch)/; s/held_since=[0-9]*/held_since=0/" "$run/record" &&
		sed -i "s/identity=[^;]*/identity=$(stat -c %i.%.9W $scratch | sed -E "s/\.0*([0-9]+)$/.\1/")/" "$run/work/context" &&
		gc_on n1 && file_is closed/result 42 && test ! -e $scratch && test ! -e "$run"
	'

	test_expect_success "$version: recover lists and fetches it" '
		fresh_node &&
		as_user stagehand recover >"$SANDBOX/out" &&
		has_line "^41 +n1 .*/run/node/home" "$SANDBOX/out" &&
		as_user stagehand recover 41 &&
		file_is closed/result 42
	'

	test_expect_success "$version: a requeued job gets back what its list names" '
		fresh_node &&
		store_resume_list 41 &&
		SLURM_RESTART_COUNT=1 SLURM_JOB_ID=41 as_user stagehand run --stage-in=input --stage-checkpoint=state -- cp log resumed &&
		file_is resumed log
	'

	test_expect_success "$version: gc evicts the cache entry" '
		fresh_node && add_config "cache: {max_size: 1B}" &&
		SLURMD_NODENAME=n1 stagehand gc &&
		same "$(ls /run/node/scr/.stagehand/cache/61001)" ""
	'
done

# Version 2 let the script of a job on several nodes reach their large files through links.
test_expect_success 'version-2: a held link into .stagehand-steps-* is recovered as the file' '
	fresh_node && new_workdir && as_user mkdir -m 555 out && add_config "transfer: {gather: 1G}" &&
	run_script --stage-chdir=yes <<-\EOF && job_ended FAILED 74:0 &&
		far=$STAGE_ORIGIN/.stagehand-steps-$SLURM_JOB_ID.0/1/n2
		mkdir -p $far; echo large >$far/big; ln -s $far/big out/big
	EOF
	sed -i "s/$/;nodes=2;log=rows;handles_links=0/" /run/node/scr/.stagehand/"$JOB".*/work/context &&
	chmod 755 out && as_user stagehand recover "$JOB" 2>said && test ! -L out/big && file_is out/big large &&
	has_line "through $PWD/.stagehand-steps-$JOB.0" said
'

test_done
