#!/bin/bash
test_description='A job is told of a library that its GPU cannot run, when it loads it'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip --latency-us 500
cluster_start 'NodeName=n1 Gres=gpu:v100:2' 'NodeName=n2 Gres=gpu:a100:2'

new_project() { new_nfs_workdir && DISK=$PWD && as_user mkdir run && cd "$ON_NFS/run" || return; }
said() { wait_for_line "^stagehand.*$1" "$OUT"; }
# For a job that is over: its receipt comes after every warning.
not_said() { job_is_over && said "the job used" && has_no_line "^stagehand.*$1" "$OUT"; }

# load.py PATH...: maps them as the loader does, and waits for the file "go".
write_file "$SANDBOX/home/alice/load.py" <<'EOF'
import mmap, os, sys, time
files = [open(path, "rb") for path in sys.argv[1:]]
loaded = [mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC, flags=mmap.MAP_PRIVATE)
          for file in files]
open("loaded", "w")
while not os.path.exists("go"): time.sleep(0.05)
EOF
LOAD="/usr/bin/python3 $SANDBOX/home/alice/load.py"

# run_fused NODE: a job there loads a library for the A100 that only its settings name, and fails.
run_fused() {
	new_project && gpu_binary "$DISK/jit/fused.so" --container sm_80 &&
		write_file settings <<<"$DISK/jit/fused.so" &&
		write_file train.py <<-\EOF &&
			import mmap, time
			with open(open("settings").read().strip(), "rb") as library:
			    loaded = mmap.mmap(library.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC,
			                       flags=mmap.MAP_PRIVATE)
			time.sleep(6)
			raise SystemExit("no kernel image is available")
		EOF
		run_job --stage-scratch -w "$1" --gres=gpu:1 --wrap "/usr/bin/python3 train.py" &&
		job_ended FAILED 1:0 && wait_for_line "^no kernel image"
}

test_expect_success 'a job is told of a library that it loads, and that its GPU cannot run' '
	run_fused n1 &&
	said fused.so
'

test_expect_success 'a job hears nothing of a library that it loads, and that its GPU can run' '
	run_fused n2 &&
	not_said fused.so
'

test_expect_success 'a running job is warned once of a cached build to delete, and goes on' '
	new_workdir && cache=$PWD/.cache/torch_extensions/py311/fused &&
	gpu_binary "$cache/fused.so" --container sm_80 &&
	gpu_binary libcusparseLt.so.0 --container sm_80 &&
	gpu_binary fits.so --container sm_70 &&
	submit --stage-scratch -w n1 -n2 --gres=gpu:1 --gpu-check=fail \
		--wrap "srun $LOAD libcusparseLt.so.0 fits.so $cache/fused.so" &&
	said "warning: .*V100.* too old .*fused.so.*delete $cache to have" &&
	touch go && wait_job &&
	job_ended COMPLETED 0:0 &&
	same "$(grep -c warning "$OUT")" 1
'

test_expect_success 'a job that dies at once is told of the extension that PyTorch took for it' '
	new_workdir && cache=$PWD/torch_extensions &&
	gpu_binary "$cache/py311/used/used.so" --container sm_80 &&
	gpu_binary "$cache/py311/other/other.so" --container sm_80 &&
	run_job --stage-scratch -w n1 --gres=gpu:1 --export=ALL,TORCH_EXTENSIONS_DIR="$cache" \
		--wrap "sleep 0.1; touch $cache/py311/used/lock; exit 1" &&
	said "warning: .*used.so.*delete $cache/py311/used to have" && has_no_line other.so "$OUT"
'

test_expect_success 'a directory of sources named jit is not taken for a cache to delete' '
	new_workdir && gpu_binary jit/src/ext.so --container sm_80 &&
	submit --stage-scratch -w n1 --gres=gpu:1 --wrap "$LOAD jit/src/\$(echo ext).so" &&
	said "warning: .*ext.so" && touch go && wait_job && has_no_line delete "$OUT"
'

test_expect_success 'what the check at the start has said is not said again' '
	new_workdir &&
	gpu_binary known.so --container sm_80 &&
	gpu_binary late.so --container sm_86 &&
	write_file train.py <<-\EOF &&
		import load
		if False: import known
	EOF
	write_file load.py <~alice/load.py &&
	submit --stage-scratch -w n1 --gres=gpu:1 \
		--wrap "/usr/bin/python3 train.py known.so \$(echo late).so" &&
	said late.so && touch go && wait_job &&
	same "$(grep -c known.so "$OUT")" 1
'

test_expect_success 'with --gpu-check=off, nothing is judged' '
	new_workdir && gpu_binary fused.so --container sm_80 &&
	run_job --stage-scratch -w n1 --gres=gpu:1 --gpu-check=off --wrap "timeout 2 $LOAD fused.so" &&
	test -e loaded &&
	not_said fused.so
'

test_expect_success 'a library on a file server that hangs does not keep the job from ending' '
	new_project && gpu_binary "$DISK/fused.so" --container sm_80 &&
	new_workdir && test_when_finished end_faults &&
	write_file late.py <<-EOF &&
		import mmap, os, time
		library = open("$ON_NFS/fused.so", "rb")
		loaded = mmap.mmap(library.fileno(), 0, prot=mmap.PROT_READ, flags=mmap.MAP_PRIVATE)
		library.close()
		open("ready", "w")
		while not os.path.exists("go"): time.sleep(0.05)
		import ctypes
		line = next(line for line in open("/proc/self/maps") if "fused.so" in line)
		start = ctypes.c_void_p(int(line.split("-")[0], 16))
		assert ctypes.CDLL(None).mprotect(start, 4096, mmap.PROT_READ | mmap.PROT_EXEC) == 0
		time.sleep(2)
		print("ending", flush=True)
	EOF
	submit --stage-scratch -w n1 --gres=gpu:1 \
		--wrap "/usr/bin/python3 late.py & until grep -q ending slurm-*; do sleep 0.1; done" &&
	wait_until test -e ready && fault hang && touch go &&
	said "the job used" && end_faults && wait_job &&
	has_no_line fused.so "$OUT" && no_node_is_drained
'

test_done
