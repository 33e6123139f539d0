#!/bin/bash
test_description='configure, make install and make dist; ./dev dist builds the packages'
. "$(dirname "$0")/sharness.d/setup.bash"

ROOT=$SANDBOX/installed
in_build() { env -u MAKEFLAGS make -C "$STAGEHAND_BUILD" --no-print-directory --silent "$@"; }
configure() { mkdir -p build && (cd build && "$SOURCE_DIR/configure" "$@") >said 2>&1; }

test_expect_success 'make install writes nothing that Slurm or systemd would act on' '
	in_build install DESTDIR="$ROOT" &&
	PLUGIN=$(find "$ROOT" -name stagehand.so) && PREFIX=${PLUGIN%/lib/slurm/*} &&
	same "$(ls "$PREFIX" | xargs)" "bin lib libexec share" &&
	same "$(find "$ROOT" -type f ! -path "$PREFIX/*" -o -name "*.wants")" "" &&
	same "$(find "$PREFIX/share/man" -type f | wc -l)" 4
'

# Slurm cannot load a plugin that has ASan; see t/dev/sanitize.
[[ -z ${STAGEHAND_PLUGIN-} ]] || cp "$STAGEHAND_PLUGIN" "$PLUGIN"

test_expect_success "the installed example's line, and no other setting, stages a job" '
	sed "s|^required |&$ROOT|; s| config=.*||" "$PREFIX"/share/doc/*/examples/plugstack.conf \
		>"$CLUSTER/plugstack.conf" &&
	cluster_start && uninstall_stagehand &&
	new_workdir && make_files input &&
	run_job --stage-in=input --wrap "cp input result; pwd >where" &&
	came_from_scratch where && file_is result input
'

test_expect_success 'make uninstall removes all that was installed' '
	in_build uninstall DESTDIR="$ROOT" &&
	files_are "$ROOT"
'

in_checkout() { git -c safe.directory="$SOURCE_DIR" -C "$SOURCE_DIR" "$@"; }
! in_checkout ls-files --error-unmatch dev &>/dev/null || test_set_prereq CHECKOUT
test_expect_success CHECKOUT 'the tarball has every file of the checkout' '
	in_build distdir distdir="$SANDBOX/dist" &&
	in_checkout ls-files ":!.ci" ":!.gitignore" | sort >tracked && has_line ^dev$ tracked &&
	same "$(find "$SANDBOX/dist" -type f -printf "%P\n" | sort | comm -13 - tracked)" ""
'

# configure refuses a source tree that has been configured in place.
[[ -e $SOURCE_DIR/config.status ]] || test_set_prereq CLEAN
test_expect_success CLEAN 'configure names all that is missing, with its packages' '
	PKG_CONFIG_LIBDIR=/absent test_must_fail configure --with-slurm="$PWD/absent" &&
	has_line "absent/include/slurm/spank.h.*--with-slurm" said &&
	has_line "libyaml \(Debian: libyaml-dev, Rocky: libyaml-devel\)" said &&
	has_line "libarchive-dev" said && has_line "libacl1-dev" said && has_line "libcap-dev" said
'

test_expect_success CLEAN 'configure takes Slurm from --with-slurm' '
	mkdir -p slurm/include/slurm && touch slurm/include/slurm/spank.h &&
	configure --with-slurm="$PWD/slurm/" &&
	has_line "^SLURM_CPPFLAGS = -I$PWD/slurm/include$" build/Makefile &&
	has_line "SLURM_PREFIX \"$PWD/slurm\"" build/config.h
'

test_done
