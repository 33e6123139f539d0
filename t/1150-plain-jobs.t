#!/bin/bash
test_description='A job without staging options runs as it does without the plugin'
. "$(dirname "$0")/sharness.d/setup.bash"
touch "$CLUSTER/plugstack.conf"
cluster_start

write_script probe <<'EOF'
pwd
ps -o comm= $PPID
echo "TMPDIR=${TMPDIR-} SLURM_TMPDIR=${SLURM_TMPDIR-} STAGE_DIR=${STAGE_DIR-}"
EOF

observe() {
	run_job probe && cat "$OUT" && srun ./probe 2>&1 && salloc --quiet srun ./probe 2>&1
}

test_expect_success 'a plain job has the directory, parent, variables and output of a bare Slurm' '
	observe >without &&
	has_line ^slurmstepd without &&
	cluster_stop &&
	rm "$CLUSTER/plugstack.conf" &&
	cluster_start &&
	sbatch --help | grep -e --stage-in &&
	observe >with &&
	test_cmp without with
'

test_expect_success 'a plain job is given no scratch' '
	srun find "$CLUSTER/scr" -mindepth 2 -maxdepth 2 ! -name .stagehand >found &&
	test_must_be_empty found
'

# Until the current test ends.
remove_program() { rm "$CLUSTER/bin/stagehand" && test_when_finished install_stagehand; }

test_expect_success 'a plain job runs though the stagehand program is missing' '
	remove_program &&
	srun --gres=gpu:1 true
'

test_expect_success 'without the stagehand program, a staged job fails with 66 and drains no node' '
	remove_program &&
	run_job --stage-scratch --wrap true &&
	job_ended FAILED 66:0 &&
	no_node_is_drained
'

test_done
