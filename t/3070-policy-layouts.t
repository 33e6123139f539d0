#!/bin/bash
test_description='Seeded random requests: the maxima hold for what Slurm allocates, and no more'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
	>"$CLUSTER/job_submit.lua"
: >"$CLUSTER/plugstack.conf"
node='CPUs=16 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=64000 Gres=gpu:a100:4'
cluster_start DefMemPerCPU=1000 "NodeName=t1 $node" "NodeName=t2 $node" \
	'NodeName=s1 CPUs=16 RealMemory=64000 Gres=gpu:a100:4' \
	'NodeName=s2 CPUs=16 RealMemory=64000 Gres=gpu:a100:4' \
	'PartitionName=threads Nodes=t1,t2 Default=YES' 'PartitionName=plain Nodes=s1,s2' \
	'PartitionName=fat Nodes=s1,s2 DefCpuPerGPU=4'
cat >>"$CLUSTER/stagehand.yaml" <<'YAML'
policy:
  memory: {max_per_node: 16000M, max_per_cpu: 3000M, max_per_gpu: 8000M}
  gpu: {max_per_job: 4}
YAML
export STAGEHAND_CONFIG=$CLUSTER/stagehand.yaml
RANDOM=${TEST_SEED:-1}
: "${TEST_REQUESTS:=40}"

pick() { request+=" ${*:1+RANDOM%$#:1}"; }
new_request() {
	request=
	pick -pthreads -pplain -pfat
	pick '' '' -N1 -N1 -N2 -N1-2
	pick '' '' -n1 -n2 -n3 -n6 -n8 --ntasks-per-node=3
	pick '' '' '' -c2 -c3
	pick '' '' '' --gres=gpu:1 --gres=gpu:3 -G2 -G4
	pick '' --mem=2000 --mem=7000 --mem=15000 --mem-per-cpu=1500 --mem-per-cpu=2500
	pick '' '' '' '' '' '' --threads-per-core=1 --exclusive
}

# allocate USER: prints "CPUS MEMORY GPUS" for each node. It fails with 2 if the policy refuses.
allocate() {
	local job
	# shellcheck disable=SC2086 # a list of options
	TEST_USER=$1 salloc --no-shell --immediate=2 $request 2>said || {
		grep -q 'stagehand: rejected' said && return 2
		return 1
	}
	job=$(grep -oP 'allocation \K\d+' said | tail -n 1)
	scontrol -d show job "$job" | perl -ne '
		next unless /CPU_IDs=(\S+) Mem=(\d+)/; ($ids, $memory, $cpus) = ($1, $2, 0);
		$cpus += /(\d+)-(\d+)/ ? $2 - $1 + 1 : 1 for split /,/, $ids;
		$line = "$cpus $memory " . (/gpu[^(]*:(\d+)\(/ ? $1 : 0) . "\n";
		print $line x (/Nodes=\S*\[/ ? 2 : 1)'
	TEST_USER=root scancel "$job" && wait_job "$job"
}

is_within() {
	awk '{ gpus += $3 }
		$2 > 16000 || $2 > 3000 * $1 || ($3 && $2 > 8000 * $3) { bad = 1 }
		END { exit bad || gpus > 4 || !NR }' "$1"
}

# Root is exempt, and shows what Slurm makes of the request alone. With one node, it has no choice.
judge() {
	local verdict=0
	allocate alice >given || verdict=$?
	if ((verdict == 0)); then
		is_within given && accepted=$((accepted + 1)) && return
		echo "over a maximum:$request: $(xargs <given)"
	elif ! allocate root >alone; then
		return 0
	elif ((verdict == 1)); then
		echo "stranded:$request"
	elif [[ $request == *-N1\ * ]] && is_within alone; then
		echo "refused, though within the maxima:$request: $(xargs <alone)"
	else
		refused=$((refused + 1))
	fi
}

test_expect_success "of $TEST_REQUESTS random requests, none gets past a maximum" '
	: >"$CLUSTER/job_submit.lua" &&
	stagehand policy install &&
	accepted=0 refused=0 &&
	for ((round = 0; round < TEST_REQUESTS; round++)); do
		new_request &&
		judge
	done >faults &&
	echo "$accepted accepted, $refused refused" &&
	test_must_be_empty faults &&
	((accepted > 5 && refused > 2))
'

test_expect_success 'no rule of the policy was skipped for an error on any of these jobs' '
	has_no_line "was skipped|reached no final result" "$CLUSTER/log/slurmctld.log"
'

test_done
