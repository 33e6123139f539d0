#!/bin/bash
test_description='--stage-in and its path grammar'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

# scratch_holds STAGE_IN PATH...: these are the files that the job finds.
scratch_holds() {
	make_files bystander &&
		srun --stage-in="$1" find . ! -type d -printf '%P\n' | sort >"$SANDBOX/found" &&
		file_is "$SANDBOX/found" "${@:2}"
}

test_expect_success 'an Amber job runs in scratch on its inputs, and its results are copied back' '
	new_workdir &&
	make_files a_md3.in a.prmtop a_md2.rst a.inpcrd a_md2.nc &&
	run_script -w n1 <<-\EOF &&
		#SBATCH --stage-in=*.in,*.prmtop,*_md2.rst,*.inpcrd
		pwd >a_md3.out
		cat *.in *.prmtop *.rst *.inpcrd >a_md3.rst
		test "$(ls | grep -c nc$)" = 0
	EOF
	job_ended COMPLETED 0:0 &&
	file_is a_md3.out "$CLUSTER/scr/n1/$JOB" &&
	file_is a_md3.rst a_md3.in a.prmtop a_md2.rst a.inpcrd &&
	scratch_is_removed
'

test_expect_success 'a relative input keeps its place' '
	new_workdir &&
	make_files data/x data/y &&
	scratch_holds data/x data/x
'

test_expect_success 'an absolute or ../ input lands under its base name' '
	new_workdir &&
	make_files far/a far/tree/b up/c job/unused &&
	cd job &&
	scratch_holds "${PWD%/job}/far/a,${PWD%/job}/far/tree,../up/c" a c tree/b
'

test_expect_success 'a directory is copied whole, with or without a trailing slash' '
	new_workdir &&
	make_files one/.hidden one/sub/a two/b &&
	scratch_holds one,two/ one/.hidden one/sub/a two/b
'

test_expect_success 'SRC:DEST renames a file or a directory' '
	new_workdir &&
	make_files a tree/b &&
	scratch_holds a:deep/renamed,tree:wood deep/renamed wood/b
'

test_expect_success 'a DEST that ends in a slash or follows a glob is a directory' '
	new_workdir &&
	make_files a only.dat &&
	scratch_holds "a:into/,*.dat:globbed" globbed/only.dat into/a
'

test_expect_success 'globs take *, ?, brackets and braces' '
	new_workdir &&
	make_files x.in x.inp q1 q12 ra rb rc s.top s.crd s.nc &&
	scratch_holds "*.in,q?,r[ab],s.{top,crd}" q1 ra rb s.crd s.top x.in
'

test_expect_success '** matches at any depth' '
	new_workdir &&
	make_files top.py src/a.py src/deep/er/b.py src/c.txt &&
	scratch_holds "**/*.py" src/a.py src/deep/er/b.py top.py
'

test_expect_success 'input globs that overlap are no error' '
	new_workdir &&
	make_files a.in b.in &&
	scratch_holds "*.in,a.*,a.in" a.in b.in
'

test_expect_success 'a backslash escapes a comma or a colon, and spaces need nothing' '
	new_workdir &&
	make_files a,b 12:30 "two words" &&
	scratch_holds "a\\,b,12\\:30,two words" 12:30 a,b "two words"
'

test_expect_success 'an input path may use ~ and the variables of the job' '
	new_workdir &&
	make_files ~alice/at-home sets/big/a &&
	DATA=$PWD/sets/big scratch_holds "~/at-home,\$DATA/a" a at-home
'

test_expect_success 'an input path may use the job name, the user and the node' '
	new_workdir &&
	make_files fold.in alice.rc n2.map n1.map &&
	run_job -J fold -w n2 --stage-in=%x.in,%u.rc,%N.map --wrap "cat *.* >seen" &&
	file_is seen alice.rc fold.in n2.map
'

test_expect_success 'an optional input is staged if it exists, and passed over if not' '
	new_workdir &&
	make_files here &&
	scratch_holds "here::optional,absent::optional,*.none:dir:optional" here
'

test_expect_success 'an input keeps its mode and modification time' '
	new_workdir &&
	make_files a &&
	chmod 741 a &&
	touch -d "2001-02-03 04:05:06.789" a &&
	same "$(srun --stage-in=a stat -c "%U %a %y" a)" "$(stat -c "%U %a %y" a)"
'

test_expect_success 'an input that only a secondary group can read is staged' '
	new_workdir &&
	make_files shared/data &&
	chown -R bob:lab shared &&
	chmod -R o-rwx shared &&
	scratch_holds shared/data shared/data
'

test_expect_success 'a relative command given to srun is staged with the inputs' '
	new_workdir &&
	make_files input &&
	write_script prog <<<"cat input" &&
	same "$(srun --stage-in=input ./prog)" input
'

test_expect_success 'the working directory may have spaces and glob characters in its name' '
	new_workdir &&
	make_files "my [1] run*/a.in" &&
	cd "my [1] run*" &&
	run_job --stage-in="*.in" --wrap "cp a.in result" &&
	file_is result "my [1] run*/a.in"
'

test_done
