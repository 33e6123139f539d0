#!/bin/bash
test_description='Containers, homes that need a ticket, broken nodes, and monitoring'
. "$(dirname "$0")/sharness.d/setup.bash"

# The container shows the system and the scratch, but not our programs.
IMAGE=$SANDBOX/image
mkdir -p "$IMAGE"/{usr,etc,tmp,proc,dev} "$IMAGE$CLUSTER/scr" "$CLUSTER/scr"
cp -a /bin /lib /lib64 "$IMAGE" 2>/dev/null
for shown in /usr /etc /proc /dev "$CLUSTER/scr"; do mount --rbind "$shown" "$IMAGE$shown"; done
gcc -shared -fPIC -o "$SANDBOX/container.so" "$SOURCE_DIR/t/tools/enter-container.c"
container="required $SANDBOX/container.so $IMAGE"
ours="required $CLUSTER/lib/slurm/stagehand.so config=$CLUSTER/stagehand.yaml"
ours+=" run_dir=$CLUSTER/run/stagehand"
printf '%s\n' "$container" "$ours" >"$CLUSTER/plugstack.conf"
cluster_start

# Users may be unable to enter the checkout.
if [[ -x ${APPTAINER-} ]]; then
	mkdir "$SANDBOX/apptainer" && mount --bind "${APPTAINER%/bin/*}" "$SANDBOX/apptainer" &&
		test_set_prereq APPTAINER
	APPTAINER=$SANDBOX/apptainer/bin/apptainer
	mkdir -p "$SANDBOX"/rootfs/{usr,etc,tmp,var/tmp,proc,dev,sys,mine}
	cp -a /bin /lib /lib64 "$SANDBOX/rootfs"
	chown -hR alice: "$SANDBOX/rootfs"
	inside="$APPTAINER -s exec --userns --no-mount tmp -B /usr $SANDBOX/rootfs"
fi
! command -v promtool >/dev/null || test_set_prereq PROMTOOL

disk() {
	mount -t tmpfs -o "size=$2,mode=755" tmpfs "$CLUSTER/scr/$1" &&
		test_when_finished "umount -l $CLUSTER/scr/$1"
}
remove_root() {
	mv "$CLUSTER/scr/$1" "$CLUSTER/scr/away" &&
		test_when_finished "mv $CLUSTER/scr/away $CLUSTER/scr/$1"
}
usage() { SLURMD_NODENAME=n1 stagehand usage "$@"; }

for order in first last; do
	[[ $order == first ]] || printf '%s\n' "$ours" "$container" >"$CLUSTER/plugstack.conf"

	test_expect_success "with a container plugin $order, a plain step hears nothing" '
		new_workdir &&
		IN_CONTAINER=1 srun -G1 test ! -e "$CLUSTER/bin/stagehand" 2>said &&
		test_must_be_empty said
	'

	test_expect_success "with a container plugin $order, the tasks of srun are staged" '
		new_workdir &&
		make_files in &&
		IN_CONTAINER=1 srun -n2 -N1 --stage-in=in \
			sh -c "cd \$STAGE_DIR && cp in out\$SLURM_PROCID" &&
		wait_until test -e out0 -a -e out1 &&
		file_is out1 in
	'

	test_expect_success "with a container plugin $order, a step shares the scratch of its job" '
		new_workdir &&
		make_files in &&
		run_script --stage-in=in <<-\EOF &&
			IN_CONTAINER=1 srun sh -c "cd \$STAGE_DIR && cp in by-step"
		EOF
		job_ended COMPLETED 0:0 &&
		file_is by-step in
	'
done

test_expect_success 'doctor tells what it costs that a container plugin comes first' '
	printf "%s\n" "$container" "$ours" >trial.conf &&
	{ stagehand doctor --plugstack trial.conf >out || true; } &&
	has_line "^note +mounts: .*container.so comes before .* use the real directories" out
'

test_expect_success 'doctor has no note about a container plugin that comes last' '
	{ stagehand doctor >out || true; } &&
	has_line "^(Found|No problem)" out &&
	has_no_line "comes before" out
'

test_expect_success 'a step that enters an unforeseen container fails, rather than miss the copy' '
	new_workdir &&
	make_files in &&
	test_when_finished "sed -i 1d $CLUSTER/plugstack.conf" &&
	sed -i \$d "$CLUSTER/plugstack.conf" &&
	submit_script --stage <<-\EOF &&
		echo ready; until [ -e ../go$SLURM_JOB_ID ]; do sleep 0.1; done; IN_CONTAINER=1 srun true
	EOF
	wait_for_line ^ready &&
	sed -i "1i $container" "$CLUSTER/plugstack.conf" &&
	touch "../go$JOB" &&
	wait_job &&
	job_ended FAILED 66:0 &&
	has_line "in a container that cannot show the job.s copy" "$OUT"
'

test_expect_success 'a script that has enroot show the home works in the real directory' '
	new_workdir &&
	run_script --stage <<<"false && srun --container-image=x --container-mount-home true" &&
	has_line "runs unstaged: enroot cannot show a home directory" "$OUT"
'

test_expect_success APPTAINER 'in Apptainer, a job finds its $TMPDIR and its cached inputs' '
	new_workdir &&
	make_files data/a &&
	run_script --stage-in=data::cache <<<"$inside sh -c \"mktemp && cat data/a >seen\"" &&
	job_ended COMPLETED 0:0 &&
	file_is seen data/a
'

test_expect_success APPTAINER 'in Apptainer, a job with --stage sees its own copy' '
	new_workdir &&
	make_files data/a &&
	run_script --stage <<<"echo staged >new; $inside cat new >seen" &&
	has_line "stagehand: staged" "$OUT" &&
	file_is seen staged
'

for name in {APPTAINER,SINGULARITY}_BIND{,PATH}; do
	test_expect_success APPTAINER "a script that sets $name keeps its bind and gets ours" '
		new_workdir &&
		make_files data/a mine/b &&
		run_script --stage-in=data::cache <<-EOF &&
			export $name=$PWD/mine:/mine; $inside sh -c "cd \$STAGE_DIR; cat data/a /mine/b >seen"
		EOF
		same "$(xargs <seen)" "data/a mine/b"
	'
done

for option in --stage --stage-data=data --stage-env; do
	test_expect_success APPTAINER \
		"with $option, Apptainer can write and build, even if called unseen" '
		new_workdir &&
		make_files data/a &&
		printf "%s\n" "Bootstrap: localimage" "From: $SANDBOX/rootfs" %post "echo >/built" |
			write_file recipe &&
		write_script ../use <<-EOF &&
			set -e
			$APPTAINER -s exec --userns --writable --contain -B /usr $SANDBOX/rootfs \
				sh -c "rm \\\$(mktemp)"
			PATH=${APPTAINER%/*}:\$PATH \
				$APPTAINER -s build -B /usr --force --sandbox ../built recipe
			test -e ../built/built
		EOF
		write_file hidden.py <<<"import os; exit(os.system(\"../u\" + \"se\") != 0)" &&
		for how in ../use "python3 hidden.py"; do
			run_script $option <<<"$how" &&
			job_ended COMPLETED 0:0 || return
		done
	'
done

test_expect_success APPTAINER 'under --stage, a script reaches $STAGE_DIR in a container' '
	new_workdir &&
	run_script --stage <<<"echo there >\$STAGE_DIR/x; $inside cat \$STAGE_DIR/x >seen" &&
	file_is seen there
'

test_expect_success 'results that the epilog cannot deliver, or tell of, are still listed' '
	new_workdir &&
	submit_script -w n1 --stage-chdir=yes <<-\EOF &&
		echo precious >result; echo ready $PPID; sleep 600
	EOF
	wait_for_line ^ready &&
	wait_until eval "compgen -G \"$SANDBOX/home/alice/.stagehand/held/$JOB.*\"" &&
	chmod 0 ~alice &&
	kill -KILL "$(sed -n "s/^ready //p" "$OUT")" &&
	wait_job &&
	chmod 755 ~alice &&
	test ! -e result &&
	as_user stagehand status >said &&
	has_line "^$JOB +n1" said &&
	as_user stagehand recover "$JOB" &&
	file_is result precious
'

test_expect_success 'a job that may not be requeued fails on a full node' '
	disk n1 2m &&
	new_workdir &&
	run_script -w n1 --no-requeue --stage-scratch=9M <<<true &&
	job_ended FAILED 66:0 &&
	same "$(job_field Restarts)" 0
'

test_expect_success 'the health check passes only if the node has the room that it names' '
	disk n1 2m &&
	test_expect_code 1 usage --check=9M &&
	usage --check=1M
'

test_expect_success 'a node without a scratch root sends its job to another' '
	remove_root n1 &&
	new_workdir &&
	run_script --stage-chdir=yes <<<"pwd >where" &&
	file_is where "$CLUSTER/scr/n2/$JOB" &&
	same "$(job_field Restarts)" 1
'

test_expect_success 'the health check fails on a node without a scratch root' '
	usage --check=1 &&
	remove_root n1 &&
	test_expect_code 1 usage --check=1
'

test_expect_success 'a file with holes needs room for its data alone' '
	disk n1 8m &&
	new_workdir &&
	as_user sh -c "head -c 16M /dev/urandom >full; truncate -s 64M full empty" &&
	run_script -w n1 --stage-in=full <<<true &&
	has_line "not enough space" "$OUT" &&
	run_script -w n1 --stage-in=empty <<<true &&
	job_ended COMPLETED 0:0
'

test_expect_success 'tail -f follows a file in the scratch of a running job' '
	new_workdir &&
	make_files in &&
	submit_script -w n1 --stage-in=in <<-\EOF &&
		echo one >log; echo ready
		until [ -e $STAGE_ORIGIN/go ]; do sleep 0.1; done; echo two >>log; sleep 600
	EOF
	wait_for_line ^ready &&
	{ as_user stagehand tail -f "$JOB" log >seen 2>&1 & } &&
	wait_for_line ^one seen &&
	touch go &&
	wait_for_line ^two seen &&
	scancel "$JOB" &&
	wait_job
'

test_expect_success 'the metrics of a node count the transfers of its past jobs' '
	usage --prometheus >metrics &&
	has_line "^stagehand_transfers_total.*\"in\"[}] [1-9]" metrics
'

test_expect_success PROMTOOL 'promtool accepts the metrics' '
	usage --prometheus >metrics &&
	test -s metrics &&
	promtool check metrics <metrics
'

test_expect_success 'containers, closed homes and broken disks drain no node' 'no_node_is_drained'

test_done
