#!/bin/bash
test_description='Configless Slurm, where a node fetches its configuration from the controller'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start SlurmctldParameters=enable_configless NodeName=n1

test_expect_success 'a slurmd starts with no files of its own' '
	slurmd=$(cat "$CLUSTER/run/slurmd-n1.pid") &&
	kill "$slurmd" &&
	wait_until test ! -e "/proc/$slurmd" &&
	mkdir /run/munge &&
	ln -s "$CLUSTER/run/munge.socket" /run/munge/munge.socket.2 &&
	env -u SLURM_CONF slurmd -N n1 --conf-server=login &&
	wait_until test -e /run/slurm/conf/plugstack.conf
'

unset SLURM_CONF

test_expect_success 'a job is staged as the file that config= names says' '
	new_workdir &&
	make_files input &&
	run_job --stage-in=input --wrap "cp input result; pwd >where" &&
	job_ended COMPLETED 0:0 &&
	came_from_scratch where &&
	file_is result input
'

test_expect_success 'on a configless node, the program finds the file that config= names' '
	use_config <<<"scratch: {rots: /scr}" &&
	test_expect_code 1 stagehand gc 2>said &&
	has_line "$CLUSTER/stagehand.yaml:1" said
'

test_expect_success 'doctor finds no problem on a configless node' '
	stagehand doctor --skip policy
'

test_expect_success 'a host with no slurmd has no plugstack.conf to check' '
	rm /run/slurm/conf &&
	mount -t tmpfs tmpfs /etc/slurm &&
	SLURM_CONF_SERVER=login \
		stagehand --config "$CLUSTER/stagehand.yaml" doctor --skip policy >out &&
	has_line "^note .*fetches plugstack.conf from the controller" out
'

test_done
