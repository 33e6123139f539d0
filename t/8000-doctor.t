#!/bin/bash
test_description='stagehand doctor'
. "$(dirname "$0")/sharness.d/setup.bash"

PLUGSTACK=$CLUSTER/plugstack.conf PLUGIN=$CLUSTER/lib/slurm/stagehand.so SCRIPT=$CLUSTER/job_submit.lua
EPILOG=$CLUSTER/epilog SLOTS=$SANDBOX/slots FOUND=$SANDBOX/found
echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' >"$SCRIPT"
install /dev/stdin "$EPILOG" <<<'#!/bin/sh'
install -d -m 1777 "$SLOTS"
cluster_start "Epilog=$EPILOG" PrologEpilogTimeout=660
! nfs_start || test_set_prereq FUSE

# finds KIND MESSAGE_REGEX FIX_REGEX: that, and no other kind of problem. $DOCTOR goes before it.
finds() {
	# shellcheck disable=SC2086 # a command
	test_expect_code 1 $DOCTOR stagehand doctor --json >"$FOUND" &&
		jq -r '.findings[] | "\(.kind): \(.message) => \(.fix)"' "$FOUND" >"$FOUND.lines" &&
		has_line "^$1: .*$2.* => .*$3" "$FOUND.lines" &&
		same "$(cut -d: -f1 "$FOUND.lines" | sort -u)" "$1"
}
# notes REGEX: and finds no problem.
notes() { stagehand doctor >"$FOUND" && has_line "^note .*$1" "$FOUND"; }
# keeping FILE: puts it back when the test ends.
keeping() { cp -p "$1" "$1.kept" && test_when_finished "mv '$1.kept' '$1'"; }
with_scratch() { use_config <<<"scratch: {state_dir: $CLUSTER/state-dir, $1}"; }

test_expect_success "a job_submit.lua of the site's own means that the policy is off" '
	finds policy "the policy is off: $SCRIPT" "policy.site_script"
'

test_expect_success 'a sound cluster has no problem, for root or a user, and is left as it was' '
	: >"$SCRIPT" && stagehand policy install && { [[ ! -d $NFS ]] || add_config "stage: {shared: [$NFS]}"; } &&
	stagehand doctor >out && file_is out "No problem was found." &&
	as_user stagehand doctor --json >out && same "$(jq -c . out)" "{\"findings\":[],\"notes\":[]}" &&
	same "$(find "$CLUSTER/scr" -mindepth 2)" ""
'

test_expect_success 'each problem is printed with its fix, and --skip leaves out its check' '
	with_scratch "roots: [/absent]" &&
	test_expect_code 1 stagehand doctor >out &&
	has_line "^PROBLEM +scratch: no scratch root is usable on n2 \(it has no /absent\)" out &&
	has_line "^ +fix: make one" out && has_line "^Found 2 problems" out &&
	stagehand doctor --skip=GPUs,scratch &&
	test_expect_code 2 stagehand doctor --skip=scrach
'

test_expect_success FUSE 'with a file server and no stage.shared, it suggests that setting' '
	notes "cache only what a user owns" && has_line "in stage.shared; this host mounts .*$NFS" "$FOUND" &&
	add_config "stage: {sealed: [$NFS]}" && stagehand doctor >"$FOUND" && has_no_line "shared:" "$FOUND"
'

test_expect_success 'a shared root that has the system or a home in it is a problem' '
	add_config "stage: {shared: [/usr], sealed: [$SANDBOX/home]}" &&
	finds shared "stage.shared: .*/usr: it is a part of the system" "list the directories" &&
	finds shared "stage.sealed: .*contains the home directory" "list the directories"
'

test_expect_success 'a mistake in stagehand.yaml' '
	add_config "transfer: {slot: 3}" &&
	test_expect_code 1 stagehand doctor >out &&
	has_line "^PROBLEM +config: $CLUSTER/stagehand.yaml:4: .*slots" out
'

test_expect_success 'the plugin missing from plugstack.conf' '
	keeping "$PLUGSTACK" && sed -i "s/^/#/" "$PLUGSTACK" &&
	finds plugin "missing from $PLUGSTACK" "required /.*/stagehand.so config="
'

test_expect_success 'one that is included counts, also with Windows line ends, but only once' '
	keeping "$PLUGSTACK" && sed "s/$/\r/" "$PLUGSTACK" >"$CLUSTER/ours.plug" &&
	echo "include *.plug" >"$PLUGSTACK" && stagehand doctor &&
	cat "$PLUGSTACK.kept" >>"$PLUGSTACK" &&
	finds plugin "2 times" "keep one"
'

test_expect_success 'a slurmd that is older than that file is noted' '
	keeping "$PLUGSTACK" && touch "$PLUGSTACK" && notes "has changed since slurmd started"
'

test_expect_success 'a plugin that is not there, or is no plugin' '
	keeping "$PLUGIN" && rm "$PLUGIN" && finds plugin "$PLUGIN, which is missing" install &&
	cp /bin/true "$PLUGIN" && finds plugin "not a plugin" install
'

test_expect_success 'a plugin built for another release' '
	keeping "$PLUGIN" && rm "$PLUGIN" &&
	echo "extern \"C\" { extern const unsigned plugin_version = 0x150808; }" | g++ -shared -x c++ -o "$PLUGIN" - &&
	finds plugin "built for Slurm 21.08, and this host.s release is $(slurmd -V | grep -oE " [0-9]+\.[0-9]+" | xargs)" rebuild
'

test_expect_success 'a misspelt argument, or a missing program' '
	keeping "$PLUGSTACK" && sed -i "s|$| rundir=/x program=/absent|" "$PLUGSTACK" &&
	finds plugin "rundir=/x" "run_dir=" && finds plugin "/absent, which is missing" "program="
'

test_expect_success 'a file that root acts on, and that a user can change' '
	keeping "$CLUSTER/stagehand.yaml" && chown bob "$CLUSTER/stagehand.yaml" &&
	finds plugin "stagehand.yaml, and bob can change it" "chown root" &&
	chown root:lab "$CLUSTER/stagehand.yaml" && chmod 664 "$CLUSTER/stagehand.yaml" &&
	finds plugin "the group lab can change it" "chmod go-w"
'

test_expect_success 'a file that users need, and cannot reach' '
	keeping "$PLUGIN" && chmod 700 "$PLUGIN" && finds plugin "$PLUGIN, and cannot read it" "chmod o\+r" &&
	chmod 750 "$CLUSTER/bin" && test_when_finished "chmod 755 $CLUSTER/bin" &&
	finds plugin "cannot enter $CLUSTER/bin" "chmod o\+x"
'

test_expect_success 'a missing root is only noted, if a later one serves' '
	with_scratch "roots: [/absent, \"$CLUSTER/scr/%n\"]" &&
	notes "n1 has no /absent, so its jobs use $CLUSTER/scr/n1"
'

test_expect_success 'a root that is a file, is read-only, or is closed to users' '
	with_scratch "roots: [$SLURM_CONF, $CLUSTER/scr]" && finds scratch "Not a directory" "name a directory" &&
	mkdir -p ro closed/scr && mount -t tmpfs -o ro tmpfs ro && test_when_finished "umount $PWD/ro" &&
	with_scratch "roots: [$PWD/ro]" && finds scratch read-only mount &&
	with_scratch "roots: [$PWD/closed/scr]" && finds scratch "users cannot enter $PWD" "chmod o\+x $PWD"
'

test_expect_success FUSE 'a root on a network file system' '
	with_scratch "roots: [$NFS]" && finds scratch "$NFS is on a network file system" "own disk"
'

test_expect_success 'a $TMPDIR root with no rescue_dir is noted' '
	with_scratch "roots: [\$TMPDIR]" && notes "which sites wipe" &&
	with_scratch "roots: [\$TMPDIR], rescue_dir: $SLOTS/%u" && stagehand doctor
'

test_expect_success "so does one that the site's epilog empties" '
	keeping "$EPILOG" &&
	while read -r line; do
		echo "SCR=\"$CLUSTER/scr\"; $line" >"$EPILOG" && finds scratch "the Epilog $EPILOG may wipe" "scratch.rescue_dir" || return
	done <<-\EOF
		rm -rf $SCR/n1/*
		/usr/bin/find $SCR -user $SLURM_JOB_USER -delete
		cd $SCR && find . -mindepth 1 | xargs rm -rf
		for dir in $SCR/*; do rm -rf "$dir"; done
	EOF
'

test_expect_success "but not one from which it removes only the job's directory" '
	keeping "$EPILOG" &&
	cat >"$EPILOG" <<-EOF && stagehand doctor
		SCR=$CLUSTER/scr/n1
		rm -rf \$SCR/\$SLURM_JOB_ID \$SCR/\${SLURM_JOB_ID}.* /tmp/*
		cd \$SCR && rm -rf \$SLURM_JOB_USER
		df \$SCR; rm -f /run/flag # rm -rf \$SCR
		find \$SCR -mindepth 1 -maxdepth 1 ! -name .stagehand -exec rm -rf {} +
	EOF
'

test_expect_success 'a root that is /tmp needs one too, by any name, and one in /tmp is noted' '
	ln -s /tmp link && with_scratch "roots: [$PWD/link]" && finds scratch "clean-up may wipe" rescue_dir &&
	inside=$(mktemp -d /tmp/stagehand.XXXXXX) && test_when_finished "rmdir $inside" && chmod 755 "$inside" &&
	with_scratch "roots: [$inside]" && notes "$inside is in /tmp"
'

test_expect_success 'a rescue_dir that users cannot make' '
	add_config "  rescue_dir: $CLUSTER/absent/%u" && finds scratch "$CLUSTER/absent, which is missing" "1777"
'

test_expect_success 'an epilog_limit above PrologEpilogTimeout, with two fixes that both hold' '
	add_config "transfer: {epilog_limit: 20m}" &&
	finds epilog "epilog_limit \(20m\) does not fit in PrologEpilogTimeout \(11m\)" "PrologEpilogTimeout=1260 .* to 10m27s" &&
	sed -i s/20m/10m27s/ "$CLUSTER/stagehand.yaml" && stagehand doctor
'

test_expect_success 'a gc timer that is not enabled, where systemd runs' '
	mkdir -p /run/systemd/system && test_when_finished "rm -r /run/systemd" &&
	mount -t tmpfs tmpfs /etc/systemd && test_when_finished "umount /etc/systemd" &&
	notes "stagehand-gc.timer is not enabled"
'

test_expect_success 'a slots directory that is missing, or closed' '
	add_config "transfer: {slots_dir: $SLOTS/below}" && finds slots "No such file" "install -d -m 1777" &&
	mkdir "$SLOTS/below" && finds slots "needs mode 1777" install && rmdir "$SLOTS/below"
'

test_expect_success 'one whose locks fail, or shut nobody out' '
	add_config "transfer: {slots_dir: $SLOTS}" && notes "own disk" &&
	DOCTOR="strace -f -o /dev/null -e inject=flock:error=ENOLCK" finds slots "no working locks.*No locks" nolock &&
	DOCTOR="strace -f -o /dev/null -e inject=flock:retval=0" finds slots "granted the same lock twice" nolock &&
	same "$(ls -A "$SLOTS")" ""
'

test_expect_success FUSE 'one on a file server that hangs' '
	add_config "transfer: {slots_dir: $NFS}" && stagehand doctor >out && has_no_line slots out &&
	test_when_finished end_faults && fault hang &&
	finds slots "check did not finish" "has hung"
'

test_expect_success 'a policy that is older than the YAML, but not if only a comment is new' '
	add_config "# a remark" && stagehand doctor &&
	add_config "policy: {array: {max_running_gpu: 5}}" &&
	finds policy "older than $CLUSTER/stagehand.yaml" "stagehand policy install"
'

test_expect_success "or than the site's script, or this program" '
	keeping "$SCRIPT" && echo "function slurm_job_submit() return 0 end" >site.lua &&
	add_config "policy: {site_script: $PWD/site.lua}" && stagehand policy install && stagehand doctor &&
	echo "-- more" >>site.lua && finds policy "older than policy.site_script" install &&
	stagehand policy install && sed -i "s/^-- stagehand .*/-- stagehand 0.0.1/" "$SCRIPT" &&
	finds policy "older than this stagehand" install
'

test_expect_success 'a script is missed on the controller, and not judged elsewhere' '
	keeping "$SCRIPT" && rm "$SCRIPT" && finds policy "$SCRIPT: No such file" install &&
	echo "-- an old copy" >"$SCRIPT" && keeping "$CLUSTER/run/slurmctld.pid" && rm "$CLUSTER/run/slurmctld.pid" &&
	unshare --uts sh -c "hostname n1 && stagehand doctor" >out && has_line "^note .*not the controller" out
'

test_expect_success 'a policy that is older than the node list' '
	cluster_stop && rm "$CLUSTER/gres.conf" &&
	cluster_start NodeName=n{1,2} "NodeName=new[1-2]" &&
	finds policy "older than the node list \(it lacks new1, new2\)" install &&
	stagehand policy install && stagehand doctor
'

test_expect_success 'GPUs that cannot be identified, until gpu.types describes them' '
	cluster_stop && rm "$CLUSTER/gres.conf" &&
	cluster_start "NodeName=n1 Gres=gpu:rtx6000:1" "NodeName=n2 Gres=gpu:2 Features=fast" \
		"NodeName=m[1-2] Gres=gpu:1g.5gb:1,gpu:3g.20gb:1 Features=a100" &&
	stagehand policy install &&
	finds gpus "type .rtx6000. on n1 cannot be identified \(they may be sm_75 or sm_89" "types: \{rtx6000: \{arch" &&
	finds gpus "with no type on n2" "gres.conf" && same "$(wc -l <"$FOUND.lines")" 2 &&
	add_config "gpu: {types: {rtx6000: {arch: sm_75}, fast: {arch: sm_90}}}" &&
	stagehand policy install && notes "memory of the GPUs with no type on n2"
'

test_expect_success 'a policy that slurmctld does not run' '
	cluster_stop && rm "$CLUSTER/gres.conf" "$SCRIPT" && cluster_start &&
	finds policy "the policy is off: JobSubmitPlugins lacks lua" "policy install.*--skip=policy"
'

test_expect_success 'on a host that runs no jobs, the roots are not judged' '
	with_scratch "roots: [/absent]" && rm "$CLUSTER"/run/slurmd-*.pid &&
	stagehand doctor --skip policy >out && has_line "^note .*runs no jobs" out
'

test_expect_success 'with no controller it says so, and goes by slurm.conf, where it finds RunInJob' '
	printf "%s\n" "include $SLURM_CONF" MessageTimeout=1 SlurmctldPort=1 "prologflags = Alloc,runinjob" >"$CLUSTER/other.conf" &&
	SLURM_CONF=$CLUSTER/other.conf test_expect_code 1 stagehand doctor >out &&
	has_line "^PROBLEM +slurm: the cluster cannot be asked" out &&
	has_line "^PROBLEM +epilog: PrologFlags=RunInJob" out
'

test_done
