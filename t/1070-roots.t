#!/bin/bash
test_description='Scratch roots and scratch.always'
. "$(dirname "$0")/sharness.d/setup.bash"
# A job's id names its directory in /var/tmp, which other runs of this file share.
cluster_start FirstJobId=$((RANDOM * 1000 + 1))

test_expect_success 'the first usable root is taken' '
	new_workdir &&
	mkdir "$CLUSTER/second" "$CLUSTER/third" &&
	use_config <<<"scratch: {roots: [$CLUSTER/absent, $CLUSTER/second, $CLUSTER/third]}" &&
	run_job --stage-chdir=yes --wrap "pwd >where" &&
	file_is where "$CLUSTER/second/$JOB" &&
	wait_until test ! -e "$CLUSTER/second/$JOB"
'

use_tmpdir_root() {
	use_config <<-EOF
		scratch:
		  roots: [$CLUSTER/absent, \$TMPDIR]
		  state_dir: $CLUSTER/state-dir
	EOF
}

test_expect_success 'a $TMPDIR root is the TMPDIR of the job, and is left as it was' '
	new_workdir &&
	use_tmpdir_root &&
	make_files input "$PWD.local/other" &&
	TMPDIR=$PWD.local run_job --stage-in=input --wrap "pwd >where" &&
	job_ended COMPLETED 0:0 &&
	file_is where "$PWD.local/$JOB" &&
	wait_until eval "[[ \$(ls -A $PWD.local) == other ]]"
'

test_expect_success 'under a $TMPDIR root, results return after the job is killed' '
	new_workdir &&
	use_tmpdir_root &&
	as_user mkdir "$PWD.local" &&
	TMPDIR=$PWD.local submit --stage-chdir=yes \
		--wrap "trap \"\" TERM; pwd >where; echo ready; sleep infinity" &&
	wait_for_line ^ready &&
	scancel "$JOB" &&
	wait_job &&
	file_is where "$PWD.local/$JOB" &&
	wait_until test ! -e "$PWD.local/$JOB"
'

test_expect_success 'on a second node, a $TMPDIR root is the TMPDIR that the job was given' '
	new_workdir &&
	use_tmpdir_root &&
	as_user mkdir "$PWD.local" &&
	TMPDIR=$PWD.local run_job -N2 --stage-scratch \
		--wrap "srun -N1 -w n2 printenv STAGE_DIR >where" &&
	has_line "^$PWD.local/$JOB(.n2)?$" where
'

# as_disk DIR: a file system of its own there, until the test ends.
as_disk() {
	truncate -s 64M "$SANDBOX/disk" && mkfs.ext4 -qF "$SANDBOX/disk" &&
		mount -o loop "$SANDBOX/disk" "$1" && chmod 1777 "$1" && test_when_finished "umount -l $1"
}
# tmp_rule TYPE: what systemd-tmpfiles is to do with /tmp. D empties it at boot.
tmp_rule() {
	mkdir -p /run/tmpfiles.d && echo "$1 /tmp 1777 root root -" >/run/tmpfiles.d/tmp.conf
}
[[ -e /etc/tmpfiles.d/tmp.conf ]] || ! losetup -f >/dev/null 2>&1 || test_set_prereq OWN_TMP
[[ $(stat -c %d /tmp) != "$(stat -c %d /var/tmp)" ]] || test_set_prereq ONE_DISK

test_expect_success ONE_DISK 'a job with no TMPDIR works in /var/tmp, which outlasts a reboot' '
	new_workdir &&
	use_tmpdir_root &&
	run_job --stage-chdir=yes --wrap "pwd >where" &&
	file_is where "/var/tmp/$JOB" &&
	wait_until test ! -e "/var/tmp/$JOB"
'

test_expect_success OWN_TMP 'a /tmp on its own disk takes the scratch if a reboot keeps it' '
	new_workdir && use_tmpdir_root && as_disk /tmp && tmp_rule q &&
	run_job --stage-chdir=yes --wrap "pwd >where" &&
	file_is where "/tmp/$JOB"
'

test_expect_success OWN_TMP 'results return after a reboot that empties /tmp' '
	new_workdir && use_tmpdir_root && as_disk /tmp && tmp_rule D &&
	submit -w n1 --stage-chdir=yes --wrap "echo kept >result; echo ready \$PPID; sleep infinity" &&
	wait_for_line ^ready &&
	rm -r "$CLUSTER/run/stagehand/$JOB".* && kill -KILL "$(sed -n "s/^ready //p" "$OUT")" &&
	wait_job && test ! -e result &&
	find /tmp -mindepth 1 -delete && gc_on n1 &&
	file_is result kept
'

test_expect_success OWN_TMP 'results stay out of a TMPDIR below a /tmp that a reboot empties' '
	new_workdir && use_tmpdir_root && as_disk /tmp && tmp_rule D &&
	TMPDIR=/tmp/alice run_job --stage-chdir=yes --wrap "pwd >where" &&
	file_is where "/var/tmp/$JOB"
'

test_expect_success OWN_TMP 'a job that returns nothing still uses a /tmp that a reboot empties' '
	new_workdir && use_tmpdir_root && as_disk /tmp && tmp_rule D &&
	run_job --stage-scratch --wrap "echo \$STAGE_DIR >where" &&
	file_is where "/tmp/$JOB"
'

test_expect_success 'with no usable root the job fails with 66 and does not run' '
	new_workdir &&
	use_config <<<"scratch: {roots: [$CLUSTER/absent]}" &&
	run_job --stage-scratch --wrap "touch $PWD/ran" &&
	job_ended FAILED 66:0 &&
	has_line "^stagehand: .*$CLUSTER/absent" "$OUT" &&
	test ! -e ran &&
	no_node_is_drained
'

test_expect_success 'scratch.always gives a scratch to a job that asked for none' '
	new_workdir &&
	use_config <<<"scratch: {roots: [\"$CLUSTER/scr/%n\"], always: true}" &&
	run_job -w n2 --wrap "touch \$TMPDIR/junk; echo \$STAGE_DIR \$TMPDIR >where" &&
	job_ended COMPLETED 0:0 &&
	file_is where "$CLUSTER/scr/n2/$JOB $CLUSTER/scr/n2/$JOB" &&
	files_are . where &&
	scratch_is_removed
'

test_done
