#!/bin/bash
test_description='Random scripts, and real programs, leave what they would have left unstaged'
. "$(dirname "$0")/sharness.d/setup.bash"

test_expect_success 'a hundred random scripts leave the same files staged and unstaged' '
	(cd "$SOURCE_DIR" && t/tools/sandbox t/tools/twin 100 1)
'

unset MAKEFLAGS MAKELEVEL
cluster_start

# twins SET_UP [SBATCH_ARGUMENT...] <SCRIPT: runs it unstaged in plain/, and staged in staged/.
twins() {
	local script
	script=$(cat) && new_workdir && as_user mkdir plain && (cd plain && as_user bash -ec "$1") &&
		as_user cp -a plain staged &&
		run_script -D plain -o "$PWD/plain.out" -e /dev/null <<<"set -e; $script" &&
		job_ended COMPLETED 0:0 &&
		run_script -D staged -o "$PWD/staged.out" -e "$PWD/said" "${@:2}" <<<"set -e; $script" &&
		cat said >&2 && job_ended COMPLETED 0:0 && has_line "^stagehand: returned [1-9]" said &&
		test_cmp plain.out staged.out
}

test_expect_success 'a staged make builds what is out of date, and leaves nothing so' '
	twins "for f in a b; do echo \"int \$f(void) { return 1; }\" >\$f.c; done
		echo \"int main(void) { return 0; }\" >m.c
		echo \"m: m.o a.o b.o\" >Makefile
		make -s; touch -d -1hour *.c *.o m; echo >>a.c" --stage-in=. <<<"make; ./m" &&
	has_line "a\.c" staged.out && has_no_line "b\.c" staged.out &&
	same_tree plain staged && make -qC staged
'

test_expect_success 'a staged git commit leaves a sound repository' '
	git="git -c user.name=a -c user.email=a@localhost" &&
	export GIT_AUTHOR_DATE="@1000000000 +0000" GIT_COMMITTER_DATE="@1000000000 +0000" &&
	twins "git init -q; echo 1 >a; git add a; $git commit -qm one" --stage-in=. \
		<<<"echo 2 >>a; echo 3 >b; git add .; $git commit -m two; git tag v1" &&
	as_user git -C staged fsck --strict &&
	as_user git -C staged status --porcelain >changes && test_must_be_empty changes &&
	rm {plain,staged}/.git/index && same_tree plain staged
'

test_expect_success 'a staged sqlite3 updates a database that only the script names' '
	twins "sqlite3 db \"create table t(x); insert into t values (1)\"" --stage-chdir=yes <<-\EOF &&
		sqlite3 db "pragma journal_mode=wal;
			insert into t select value from generate_series(2, 9999); select sum(x) from t"
	EOF
	has_line ^49995000 staged.out && rm -r "staged/replaced-$JOB" && same_tree plain staged
'

test_expect_success 'a staged tar unpacks an archive, and appends to it' '
	twins "mkdir s; echo 1 >s/a; ln -s a s/l; ln s/a s/h; chmod 750 s
		tar cf in.tar s; rm -r s" --stage-chdir=yes \
		<<<"tar xf in.tar; tar rf in.tar --transform s/^s/t/ s/a; tar tf in.tar" &&
	rm -r "staged/replaced-$JOB" && same_tree plain staged && test staged/s/a -ef staged/s/h
'

test_done
