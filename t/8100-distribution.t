#!/bin/bash
# ./dev dist runs this.
test_description='The packages, the tarball and a clone, as an admin installs them'
. "$(dirname "$0")/sharness.d/setup.bash"

DIST=${STAGEHAND_DIST:?run ./dev dist}
RELEASE=$(slurmd -V | grep -oP ' \K[0-9]+\.[0-9]+')
# What is installed goes with the sandbox.
for dir in /usr /var/lib /var/log /var/cache /etc/slurm /etc/systemd; do
	mkdir -p "$SANDBOX"/{upper,work}$dir
	layers=lowerdir=$dir,upperdir=$SANDBOX/upper$dir,workdir=$SANDBOX/work$dir
	mount -t overlay -o "$layers" overlay $dir || bail_out "cannot put an overlay on $dir"
done
touch "$CLUSTER/plugstack.conf"
cluster_start
uninstall_stagehand

changes_nothing() {
	job_is_refused "unrecognized option" --stage-scratch --wrap true &&
		run_job --wrap true && job_ended COMPLETED && files_are "$SANDBOX/upper/etc"
}

# use_line EXAMPLE: the line of an example plugstack.conf, or none.
use_line() {
	cluster_stop && sed "s| config=.*||" "$1" >"$CLUSTER/plugstack.conf" &&
		cluster_start "FirstJobId=$((JOB + 1))" && uninstall_stagehand
}

caches_data() {
	make_files data/image && run_job --stage-data=data --wrap "cat data/image" &&
		job_ended COMPLETED 0:0 && has_line ^data/image "$OUT" &&
		has_line "staged the data $PWD/data in place" "$OUT"
}

# stages_a_job EXAMPLE: and leaves $HELD, the result of another, held on the node.
stages_a_job() {
	use_line "$1" && new_workdir && make_files input &&
		run_job --stage-in=input --wrap "cp input result; pwd >where" &&
		came_from_scratch where && file_is result input && caches_data &&
		run_job -w n1 --stage-chdir=yes --stage-out=mistaken --wrap "echo kept >new" &&
		HELD=$(echo "$CLUSTER/scr/n1/.stagehand/$JOB".*/held/new) && file_is "$HELD" kept
}

test_expect_success 'lintian accepts the Debian package' '
	lintian --allow-root --fail-on error,warning "$DIST"/slurm-stagehand_*.deb
'

test_expect_success 'the Debian package is tied to this release of Slurm' '
	dpkg-deb --field "$DIST"/slurm-stagehand_*.deb >fields &&
	has_line "^Version: .*slurm$RELEASE" fields &&
	has_line "^Depends: .*plugins \(>= $RELEASE~\), [a-z-]+ \(<< ${RELEASE%.*}\." fields
'

test_expect_success 'both packages sort after those of the last release' '
	deb=$(dpkg-deb --field "$DIST"/slurm-stagehand_*.deb Version) &&
	dpkg --compare-versions "$deb" gt "0.1.0+slurm$RELEASE" &&
	rpm=$(rpm -qp --queryformat "%{EVR}" "$DIST"/slurm-stagehand-[0-9]*.rpm) &&
	same "$(rpm --eval "%{lua:print(rpm.vercmp([[$rpm]], [[0.1.0-1.slurm$RELEASE]]))}")" 1
'

test_expect_success 'the Debian package neither starts the timers, nor stops them to upgrade' '
	dpkg-deb --control "$DIST"/slurm-stagehand_*.deb control &&
	cat control/*inst >scripts &&
	has_no_line deb-systemd-invoke scripts
'

test_expect_success 'installing the Debian package changes nothing in a running cluster' '
	dpkg --install "$DIST"/slurm-stagehand_*.deb && changes_nothing
'

test_expect_success 'the Debian package stages a job once its line is added' '
	stages_a_job /usr/share/doc/slurm-stagehand/examples/plugstack.conf &&
	stagehand doctor --skip policy && man -w stagehand-spank
'

test_expect_success 'purging the Debian package warns of its line, and leaves held results' '
	install -D "$CLUSTER/plugstack.conf" /etc/slurm/plugstack.conf.d/ours.conf &&
	use_line /dev/null &&
	dpkg --purge slurm-stagehand 2>said && rm /etc/slurm/plugstack.conf.d/ours.conf &&
	has_line "still names stagehand.so" said &&
	test ! -e /usr/bin/stagehand && file_is "$HELD" kept
'

test_expect_success 'the RPM is tied to this release of Slurm' '
	rpm -qp --requires "$DIST"/slurm-stagehand-[0-9]*.rpm >needs &&
	has_line "^slurm >= $RELEASE$" needs && has_line "^slurm < ${RELEASE%.*}\." needs
'

test_expect_success 'installing the RPM changes nothing in a running cluster' '
	rpm --install --nodeps "$DIST"/slurm-stagehand-[0-9]*.rpm && changes_nothing
'

test_expect_success 'the RPM stages a job once its line is added' '
	stages_a_job /usr/share/doc/slurm-stagehand/examples/plugstack.conf
'

test_expect_success 'erasing the RPM leaves held results' '
	use_line /dev/null && rpm --erase slurm-stagehand &&
	test ! -e /usr/bin/stagehand && file_is "$HELD" kept
'

# installs_from SOURCE PREFIX: and then does without the source.
installs_from() {
	(cd "$1" && ./configure --quiet --prefix="$2" CXX="ccache g++" CXXFLAGS=-O0 &&
		make --silent -j"$(nproc)" install) &&
		rm -rf "$1" && stages_a_job "$2/share/doc/slurm-stagehand/examples/plugstack.conf"
}

test_expect_success 'the tarball builds without autotools, and stages a job' '
	tar -xzf "$DIST"/slurm-stagehand-*.tar.gz &&
	ACLOCAL=false AUTOMAKE=false AUTOCONF=false AUTOHEADER=false \
		installs_from slurm-stagehand-*/ "$SANDBOX/opt/tarball"
'

test_expect_success 'a clone builds after autogen.sh, and stages a job' '
	git -c safe.directory="*" clone --quiet "file://$SOURCE_DIR" clone && clone/autogen.sh &&
	installs_from clone "$SANDBOX/opt/clone"
'

test_done
