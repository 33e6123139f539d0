#!/bin/bash
test_description='stagehand doctor'
. "$(dirname "$0")/sharness.d/setup.bash"

PLUGSTACK=$CLUSTER/plugstack.conf PLUGIN=$CLUSTER/lib/slurm/stagehand.so
SCRIPT=$CLUSTER/job_submit.lua EPILOG=$CLUSTER/epilog SLOTS=$SANDBOX/slots FOUND=$SANDBOX/found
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
slots_are_empty() { ls -A "$SLOTS" >left && test_must_be_empty left; }
with_scratch() { use_config <<<"scratch: {state_dir: $CLUSTER/state-dir, $1}"; }

test_expect_success "a job_submit.lua of the site's own means that the policy is off" '
	finds policy "the policy is off: $SCRIPT" "policy.site_script"
'

test_expect_success 'a sound cluster has no problem, for root or a user, and is left as it was' '
	: >"$SCRIPT" && stagehand policy install &&
	{ [[ ! -d $NFS ]] || add_config "stage: {shared: [$NFS]}"; } &&
	stagehand doctor >out &&
	file_is out "No problem was found." &&
	as_user stagehand doctor --json >out &&
	same "$(jq -c . out)" "{\"findings\":[],\"notes\":[]}" &&
	find "$CLUSTER/scr" -mindepth 2 >left &&
	test_must_be_empty left
'

test_expect_success 'each problem is printed with its fix' '
	with_scratch "roots: [/absent]" &&
	test_expect_code 1 stagehand doctor >out &&
	has_line "^PROBLEM +scratch: no scratch root is usable on n2 \(it has no /absent\)" out &&
	has_line "^ +fix: make one" out &&
	has_line "^Found 2 problems" out
'

test_expect_success '--skip leaves out the checks that it names' '
	with_scratch "roots: [/absent]" &&
	stagehand doctor --skip=GPUs,scratch
'

test_expect_success '--skip refuses a name that no check has' '
	test_expect_code 2 stagehand doctor --skip=scrach
'

test_expect_success FUSE 'stage.shared is suggested on a host that mounts a file server' '
	notes "cache only what a user owns" &&
	has_line "in stage.shared; this host mounts .*$NFS" "$FOUND"
'

test_expect_success FUSE 'stage.shared is not suggested to a site that has set stage.sealed' '
	add_config "stage: {sealed: [$NFS]}" &&
	stagehand doctor >"$FOUND" &&
	has_no_line "stage[.]shared" "$FOUND"
'

test_expect_success 'a shared root that has the system or a home in it is a problem' '
	add_config "stage: {shared: [/usr], sealed: [$SANDBOX/home]}" &&
	finds shared "stage.shared: .*/usr: it is a part of the system" "list the directories" &&
	finds shared "stage.sealed: .*contains the home directory" "list the directories"
'

test_expect_success 'a mistake in stagehand.yaml is reported with its line' '
	add_config "transfer: {slot: 3}" &&
	test_expect_code 1 stagehand doctor >out &&
	has_line "^PROBLEM +config: $CLUSTER/stagehand.yaml:4: .*slots" out
'

test_expect_success 'a plugstack.conf that lacks the plugin is a problem' '
	keeping "$PLUGSTACK" && sed -i "s/^/#/" "$PLUGSTACK" &&
	finds plugin "missing from $PLUGSTACK" "required /.*/stagehand.so config="
'

# Moves the plugin's line to a file that plugstack.conf includes, and that has Windows line ends.
include_plugin() {
	keeping "$PLUGSTACK" && sed "s/$/\r/" "$PLUGSTACK" >"$CLUSTER/ours.plug" &&
		echo "include *.plug" >"$PLUGSTACK"
}

test_expect_success 'the plugin is found in an included file, also with Windows line ends' '
	include_plugin &&
	stagehand doctor
'

test_expect_success 'a plugin that is listed twice is a problem' '
	include_plugin && cat "$PLUGSTACK.kept" >>"$PLUGSTACK" &&
	finds plugin "2 times" "keep one"
'

test_expect_success 'a slurmd that is older than plugstack.conf is noted' '
	keeping "$PLUGSTACK" && touch "$PLUGSTACK" &&
	notes "has changed since slurmd started"
'

test_expect_success 'a plugin file that is missing is a problem' '
	keeping "$PLUGIN" && rm "$PLUGIN" &&
	finds plugin "$PLUGIN, which is missing" install
'

test_expect_success 'a plugin file that is no plugin is a problem' '
	keeping "$PLUGIN" && rm "$PLUGIN" && cp /bin/true "$PLUGIN" &&
	finds plugin "not a plugin" install
'

test_expect_success 'a plugin that was built for another release of Slurm is a problem' '
	keeping "$PLUGIN" && rm "$PLUGIN" &&
	echo "extern \"C\" { extern const unsigned plugin_version = 0x150808; }" |
		g++ -shared -x c++ -o "$PLUGIN" - &&
	release=$(slurmd -V | grep -oP " \K[0-9]+\.[0-9]+") &&
	finds plugin "built for Slurm 21.08, and this host.s release is $release" rebuild
'

test_expect_success 'a misspelt argument in plugstack.conf is a problem' '
	keeping "$PLUGSTACK" && sed -i "s|$| rundir=/x|" "$PLUGSTACK" &&
	finds plugin "rundir=/x" "run_dir="
'

test_expect_success 'a program that plugstack.conf names, and that is missing, is a problem' '
	keeping "$PLUGSTACK" && sed -i "s|$| program=/absent|" "$PLUGSTACK" &&
	finds plugin "/absent, which is missing" "program="
'

test_expect_success 'a file that root acts on is a problem if a user owns it' '
	keeping "$CLUSTER/stagehand.yaml" && chown bob "$CLUSTER/stagehand.yaml" &&
	finds plugin "stagehand.yaml, and bob can change it" "chown root"
'

test_expect_success 'a file that root acts on is a problem if a group can write it' '
	keeping "$CLUSTER/stagehand.yaml" &&
	chown root:lab "$CLUSTER/stagehand.yaml" && chmod 664 "$CLUSTER/stagehand.yaml" &&
	finds plugin "the group lab can change it" "chmod go-w"
'

test_expect_success 'a plugin that users cannot read is a problem' '
	keeping "$PLUGIN" && chmod 700 "$PLUGIN" &&
	finds plugin "$PLUGIN, and cannot read it" "chmod o\+r"
'

test_expect_success 'a program in a directory that users cannot enter is a problem' '
	chmod 750 "$CLUSTER/bin" && test_when_finished "chmod 755 $CLUSTER/bin" &&
	finds plugin "cannot enter $CLUSTER/bin" "chmod o\+x"
'

test_expect_success 'a missing root is only noted, if a later one serves' '
	with_scratch "roots: [/absent, \"$CLUSTER/scr/%n\"]" &&
	notes "n1 has no /absent, so its jobs use $CLUSTER/scr/n1"
'

test_expect_success 'a root that is a file is a problem, though a later one serves' '
	with_scratch "roots: [$SLURM_CONF, $CLUSTER/scr]" &&
	finds scratch "Not a directory" "name a directory"
'

test_expect_success 'a root that is read-only is a problem' '
	mkdir ro && mount -t tmpfs -o ro tmpfs ro && test_when_finished "umount $PWD/ro" &&
	with_scratch "roots: [$PWD/ro]" &&
	finds scratch read-only mount
'

test_expect_success 'a root that users cannot reach is a problem' '
	mkdir -p closed/scr &&
	with_scratch "roots: [$PWD/closed/scr]" &&
	finds scratch "users cannot enter $PWD" "chmod o\+x $PWD"
'

test_expect_success FUSE 'a root on a network file system is a problem' '
	with_scratch "roots: [$NFS]" &&
	finds scratch "$NFS is on a network file system" "own disk"
'

test_expect_success 'a $TMPDIR root with no rescue_dir is noted' '
	with_scratch "roots: [\$TMPDIR]" &&
	notes "which sites wipe"
'

test_expect_success 'a $TMPDIR root with a rescue_dir is not noted' '
	with_scratch "roots: [\$TMPDIR], rescue_dir: $SLOTS/%u" &&
	stagehand doctor >out &&
	has_no_line "which sites wipe" out
'

test_expect_success "a root that the site's epilog empties needs a rescue_dir" '
	keeping "$EPILOG" &&
	while read -r line; do
		echo "SCR=\"$CLUSTER/scr\"; $line" >"$EPILOG" &&
		finds scratch "the Epilog $EPILOG may wipe" "scratch.rescue_dir" || return
	done <<-\EOF
		rm -rf $SCR/n1/*
		/usr/bin/find $SCR -user $SLURM_JOB_USER -delete
		cd $SCR && find . -mindepth 1 | xargs rm -rf
		for dir in $SCR/*; do rm -rf "$dir"; done
	EOF
'

test_expect_success "an epilog that removes only the job's directory from a root is no problem" '
	keeping "$EPILOG" &&
	cat >"$EPILOG" <<-EOF && stagehand doctor
		SCR=$CLUSTER/scr/n1
		rm -rf \$SCR/\$SLURM_JOB_ID \$SCR/\${SLURM_JOB_ID}.* /tmp/*
		cd \$SCR && rm -rf \$SLURM_JOB_USER
		df \$SCR; rm -f /run/flag # rm -rf \$SCR
		find \$SCR -mindepth 1 -maxdepth 1 ! -name .stagehand -exec rm -rf {} +
	EOF
'

test_expect_success 'a root that is /tmp, by any name, needs a rescue_dir' '
	ln -s /tmp link &&
	with_scratch "roots: [$PWD/link]" &&
	finds scratch "clean-up may wipe" rescue_dir
'

test_expect_success 'a root inside /tmp is noted' '
	inside=$(mktemp -d /tmp/stagehand.XXXXXX) && test_when_finished "rmdir $inside" &&
	chmod 755 "$inside" &&
	with_scratch "roots: [$inside]" &&
	notes "$inside is in /tmp"
'

test_expect_success 'a rescue_dir that users cannot make is a problem' '
	add_config "  rescue_dir: $CLUSTER/absent/%u" &&
	finds scratch "$CLUSTER/absent, which is missing" "1777"
'

test_expect_success 'an epilog_limit above PrologEpilogTimeout is a problem, with a limit to use' '
	add_config "transfer: {epilog_limit: 20m}" &&
	finds epilog "epilog_limit \(20m\) does not fit in PrologEpilogTimeout \(11m\)" \
		"PrologEpilogTimeout=1260 .* to 10m27s" &&
	sed -i s/20m/10m27s/ "$CLUSTER/stagehand.yaml" &&
	stagehand doctor
'

test_expect_success 'where systemd runs, a gc timer that is not enabled is noted' '
	mkdir -p /run/systemd/system && test_when_finished "rm -r /run/systemd" &&
	mount -t tmpfs tmpfs /etc/systemd && test_when_finished "umount /etc/systemd" &&
	notes "stagehand-gc.timer is not enabled"
'

test_expect_success 'a slots directory that is missing is a problem' '
	add_config "transfer: {slots_dir: $SLOTS/below}" &&
	finds slots "No such file" "install -d -m 1777"
'

test_expect_success 'a slots directory that users cannot write in is a problem' '
	mkdir "$SLOTS/below" && test_when_finished "rmdir $SLOTS/below" &&
	add_config "transfer: {slots_dir: $SLOTS/below}" &&
	finds slots "needs mode 1777" install
'

test_expect_success "a slots directory on the host's own disk is noted" '
	add_config "transfer: {slots_dir: $SLOTS}" &&
	notes "own disk" &&
	slots_are_empty
'

test_expect_success 'a slots directory whose locks fail is a problem' '
	add_config "transfer: {slots_dir: $SLOTS}" &&
	DOCTOR="strace -E $NO_LEAK_CHECK -f -o /dev/null -e inject=flock:error=ENOLCK" \
		finds slots "no working locks.*No locks" nolock &&
	slots_are_empty
'

test_expect_success 'a slots directory whose locks shut nobody out is a problem' '
	add_config "transfer: {slots_dir: $SLOTS}" &&
	DOCTOR="strace -E $NO_LEAK_CHECK -f -o /dev/null -e inject=flock:retval=0" \
		finds slots "granted the same lock twice" nolock &&
	slots_are_empty
'

test_expect_success FUSE 'a slots directory on a sound file server draws no remark' '
	add_config "transfer: {slots_dir: $NFS}" &&
	stagehand doctor >out &&
	has_no_line slots out
'

test_expect_success FUSE 'a slots directory on a file server that hangs is a problem' '
	add_config "transfer: {slots_dir: $NFS}" &&
	test_when_finished end_faults && fault hang &&
	finds slots "check did not finish" "has hung"
'

test_expect_success 'a new comment in stagehand.yaml does not put the policy out of date' '
	add_config "# a remark" &&
	stagehand doctor
'

test_expect_success 'a policy that is older than its settings is a problem' '
	add_config "policy: {array: {max_running_gpu: 5}}" &&
	finds policy "older than $CLUSTER/stagehand.yaml" "stagehand policy install"
'

test_expect_success "a policy that is older than the site's script is a problem" '
	keeping "$SCRIPT" && echo "function slurm_job_submit() return 0 end" >site.lua &&
	add_config "policy: {site_script: $PWD/site.lua}" &&
	stagehand policy install &&
	stagehand doctor &&
	echo "-- more" >>site.lua &&
	finds policy "older than policy.site_script" install
'

test_expect_success 'a policy that an older stagehand installed is a problem' '
	keeping "$SCRIPT" && sed -i "s/^-- stagehand .*/-- stagehand 0.0.1/" "$SCRIPT" &&
	finds policy "older than this stagehand" install
'

test_expect_success 'a job_submit.lua that is missing on the controller is a problem' '
	keeping "$SCRIPT" && rm "$SCRIPT" &&
	finds policy "$SCRIPT: No such file" install
'

test_expect_success 'job_submit.lua is not judged on a host other than the controller' '
	keeping "$SCRIPT" && echo "-- an old copy" >"$SCRIPT" &&
	keeping "$CLUSTER/run/slurmctld.pid" && rm "$CLUSTER/run/slurmctld.pid" &&
	unshare --uts sh -c "hostname n1 && stagehand doctor" >out &&
	has_line "^note .*not the controller" out
'

test_expect_success 'a policy that is older than the node list is a problem' '
	cluster_stop && rm "$CLUSTER/gres.conf" &&
	cluster_start NodeName=n{1,2} "NodeName=new[1-2]" &&
	finds policy "older than the node list \(it lacks new1, new2\)" install &&
	stagehand policy install &&
	stagehand doctor
'

test_expect_success 'GPUs that cannot be identified are a problem until gpu.types describes them' '
	cluster_stop && rm "$CLUSTER/gres.conf" &&
	cluster_start "NodeName=n1 Gres=gpu:rtx6000:1" "NodeName=n2 Gres=gpu:2 Features=fast" \
		"NodeName=m[1-2] Gres=gpu:1g.5gb:1,gpu:3g.20gb:1 Features=a100" &&
	stagehand policy install &&
	finds gpus "type .rtx6000. on n1 cannot be identified \(they may be sm_75 or sm_89" \
		"types: \{rtx6000: \{arch" &&
	finds gpus "with no type on n2" "gres.conf" &&
	same "$(wc -l <"$FOUND.lines")" 2 &&
	add_config "gpu: {types: {rtx6000: {arch: sm_75}, fast: {arch: sm_90}}}" &&
	stagehand policy install &&
	notes "memory of the GPUs with no type on n2"
'

test_expect_success 'a policy that slurmctld does not run is a problem' '
	cluster_stop && rm "$CLUSTER/gres.conf" "$SCRIPT" && cluster_start &&
	finds policy "the policy is off: JobSubmitPlugins lacks lua" "policy install.*--skip=policy"
'

test_expect_success 'on a host that runs no jobs, the roots are not judged' '
	with_scratch "roots: [/absent]" && rm "$CLUSTER"/run/slurmd-*.pid &&
	stagehand doctor --skip policy >out &&
	has_line "^note .*runs no jobs" out
'

test_expect_success 'with no controller to ask, doctor says so and finds RunInJob in slurm.conf' '
	printf "%s\n" "include $SLURM_CONF" MessageTimeout=1 SlurmctldPort=1 \
		"prologflags = Alloc,runinjob" >"$CLUSTER/other.conf" &&
	SLURM_CONF=$CLUSTER/other.conf test_expect_code 1 stagehand doctor >out &&
	has_line "^PROBLEM +slurm: the cluster cannot be asked" out &&
	has_line "^PROBLEM +epilog: PrologFlags=RunInJob" out
'

test_done
