#!/bin/bash
test_description='The sandbox and the private cluster that the other tests stand on'
. "$(dirname "$0")/sharness.d/setup.bash"

# An empty plugin stack tells a broken harness from a broken plugin.
touch "$CLUSTER/plugstack.conf"
cluster_start

test_expect_success 'a job runs as a normal user, with a secondary group and a writable home' '
	run_job --wrap "id -un >~/who; id -Gn >>~/who" &&
	job_ended COMPLETED 0:0 &&
	file_is ~alice/who alice "alice lab"
'

test_expect_success 'Slurm can log in as a test user, as it does for a job with --export' '
	echo "export FROM_PROFILE=yes" >~alice/.bash_profile &&
	run_job --export=NONE --wrap "printenv FROM_PROFILE >~/login" &&
	file_is ~alice/login yes
'

test_expect_success 'a second user runs tasks on both nodes' '
	TEST_USER=bob srun -N2 -D / sh -c "echo \$SLURMD_NODENAME \$(id -un)" | sort >out &&
	file_is out "n1 bob" "n2 bob"
'

test_expect_success 'a job is given the GPU that it asks for' '
	srun --gres=gpu:a100:1 sh -c "echo \$SLURMD_NODENAME \$CUDA_VISIBLE_DEVICES" >out &&
	file_is out "n2 0"
'

test_expect_success 'a cluster takes its own nodes, partitions and settings' '
	cluster_stop &&
	rm "$CLUSTER/gres.conf" &&
	cluster_start KillWait=7 "NodeName=cn-1 Gres=gpu:4" "NodeName=d[1-1000]" \
		"PartitionName=small Nodes=cn-1 Default=YES" "PartitionName=big Nodes=d[1-1000]" &&
	same "$(sinfo -h -o "%R %D" | sort | xargs)" "big 1000 small 1" &&
	scontrol show config >config &&
	has_line "^KillWait += 7 " config &&
	same "$(srun --gres=gpu:4 printenv CUDA_VISIBLE_DEVICES)" 0,1,2,3
'

test_expect_success 'an interrupted sandbox leaves no process and no directory' '
	commands="setsid -f flock lock sleep infinity; echo \$SANDBOX; sleep infinity" &&
	{ "$SOURCE_DIR/t/tools/sandbox" sh -c "$commands" >inner & } &&
	wait_until test -s inner &&
	wait_until test_must_fail flock -n lock true &&
	kill $! &&
	test_expect_code 130 wait $! &&
	flock -n lock true &&
	test ! -e "$(cat inner)"
'

test_done
