#!/bin/bash
test_description='A job is told what it left idle, and what to ask for next time'
. "$(dirname "$0")/sharness.d/setup.bash"
use_fake_nvml || bail_out "no stand-in for NVML"
"$SOURCE_DIR/t/tools/listen-to-syslog" "$SANDBOX/syslog" || bail_out "no syslog"
cluster_start 'NodeName=n1 Gres=gpu:v100:2'

# with_gpus STATE SBATCH_ARGUMENT...: runs a job of three seconds, with the GPUs in that state.
with_gpus() {
	new_workdir && echo "$1" >"$GPU_STATE" &&
		run_job --stage-scratch --mem=100M --wrap "sleep 3" "${@:2}"
}
advise_soon() { add_config "receipt: {advise_after: 2s}"; }

test_expect_success 'a job that did well gets one line, with the use of each GPU' '
	advise_soon && with_gpus "90 8192 30 4096" --gres=gpu:2 -t 10 &&
	has_line "scratch, and on its 2 GPUs 8.0 GiB .busy 90%., 4.0 GiB .busy 30%.\$" "$OUT" &&
	same "$(grep -c "^stagehand: the job" "$OUT")" 1
'

test_expect_success 'a job hears of the GPU, the CPUs and the time that it left unused' '
	advise_soon && with_gpus "90 8192 0 300" --gres=gpu:2 -c 16 -t 8:00:00 &&
	has_line "never used 1 of its 2 GPUs, so next time ask for --gres=gpu:1 " "$OUT" &&
	has_line "of its 16 CPUs, so next time ask for -c 1\$" "$OUT" &&
	has_line "of its 8h, so next time ask for --time=0:15:00" "$OUT"
'

test_expect_success "the figures of a job's receipt go to syslog" '
	has_line "receipt job=$JOB .*user=alice succeeded=1 seconds=[3-9] .*cpus=16 .*gpu_busy=90,0" \
		"$SANDBOX/syslog"
'

test_expect_success 'the time that a job left a GPU idle goes to the metrics' '
	scratch_is_removed &&
	SLURMD_NODENAME=n1 stagehand usage --prometheus >metrics &&
	has_line "^stagehand_idle_gpu_seconds_total[{]user=\"alice\"[}] [1-9]" metrics
'

test_expect_success 'a short job gets no advice on what it left idle' '
	with_gpus "90 8192 0 300" --gres=gpu:2 -c 16 -t 8:00:00 &&
	has_line "busy 0%" "$OUT" &&
	has_no_line "next time" "$OUT"
'

test_expect_success 'a job that failed gets no advice on what it left idle' '
	advise_soon &&
	with_gpus "90 8192 0 300" --gres=gpu:2 -c 16 -t 8:00:00 --wrap "sleep 3; false" &&
	has_line "busy 0%" "$OUT" &&
	has_no_line "next time" "$OUT"
'

test_expect_success 'a job that was cancelled gets no advice, though its script exits with 0' '
	advise_soon && new_workdir &&
	submit --stage-scratch --mem=100M -c 16 -t 8:00:00 \
		--wrap "trap \"exit 0\" TERM; sleep 3; echo ready; sleep 600" &&
	wait_for_line ^ready && scancel "$JOB" && wait_job &&
	has_line "the job used" "$OUT" && has_no_line "next time" "$OUT"
'

test_expect_success 'a step may detach a process, so without a cgroup there is no advice on CPUs' '
	advise_soon && new_workdir &&
	run_script --stage-scratch --mem=100M -c 16 <<-\EOF &&
		srun bash -c "(timeout 3 sh -c \"while :; do :; done\" &); sleep 3"
	EOF
	has_line "the job used" "$OUT" && has_no_line CPUs "$OUT"
'

test_expect_success 'a GPU that only holds data counts as used' '
	advise_soon && with_gpus "90 8192 0 4096" --gres=gpu:2 &&
	has_line "busy 0%" "$OUT" &&
	has_no_line --gres "$OUT"
'

test_expect_success 'the advice on CPUs covers the peak, and not just the average' '
	advise_soon && new_workdir &&
	run_script --stage-scratch -c 16 <<-\EOF &&
		TIMEFORMAT=%P; time timeout 2.5 sh -c "while :; do :; done"; sleep 5
	EOF
	percent=$(grep -oP "^\d+(?=[.]\d+\$)" "$OUT") &&
	peak=$(grep -oP "at most \K[0-9.]+" "$OUT") &&
	advised=$(grep -oP "ask for -c \K\d+" "$OUT") &&
	tenths=$((10#${peak/./})) &&
	((tenths * 10 >= percent * 7 / 10 && advised * 10 >= tenths))
'

test_expect_success 'a job is not warned of an idle GPU while it uses another' '
	add_config "receipt: {idle_gpus: 1s}" &&
	with_gpus "0 8192 5 4096" --gres=gpu:2 &&
	has_line "busy 0%.*busy 5%" "$OUT" &&
	has_no_line idle "$OUT"
'

test_expect_success 'a job whose GPUs are all idle is warned once, while it runs' '
	add_config "receipt: {idle_gpus: 1s}" && new_workdir &&
	echo "0 8192 0 4096" >"$GPU_STATE" &&
	submit --stage-scratch --gres=gpu:2 --wrap "until [ -e go ]; do sleep 0.1; done; sleep 2" &&
	wait_for_line "warning: all of this job.s GPUs .* idle for 1s" "$OUT" && touch go && wait_job &&
	job_ended COMPLETED 0:0 &&
	same "$(grep -c idle "$OUT")" 1
'

test_expect_success 'under scratch.always, a plain job gets no receipt' '
	add_config "  always: true" && new_workdir &&
	run_job --wrap "echo \$STAGE_DIR >where" &&
	came_from_scratch where &&
	has_no_line ^ "$OUT"
'

test_expect_success 'with receipt.plain_jobs, a plain job gets a receipt, and nothing else' '
	add_config "  always: true" && add_config "receipt: {plain_jobs: true}" && new_workdir &&
	run_job --wrap "pwd >result; exit 3" &&
	job_ended FAILED 3:0 &&
	has_line "^stagehand: the job used" "$OUT" &&
	same "$(wc -l <"$OUT")" 1 &&
	file_is result "$PWD" &&
	scratch_is_removed
'

test_done
