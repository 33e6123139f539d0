#!/bin/bash
test_description='A staged job leaves the same files as an unstaged one'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

write_script "$SANDBOX/home/alice/odd-files" <<'SCRIPT'
mkdir -p empty/inner closed
echo x >private; chmod 600 private
echo x >program; chmod 751 program
echo x >sealed; chmod 0 sealed
echo x >closed/file; chmod 500 closed
echo x >dated; touch -d '1999-12-31 23:59:58.123456789' dated
echo x >one; ln one two; ln one empty/three
ln -s one relative; ln -s /etc/hosts absolute; ln -s nowhere dangling; ln -s ../up outside
echo x >$'new\nline \e[31m\xff*'; echo x >./-rf; echo x >"$(printf 'n%.0s' {1..255})"
truncate -s 1G sparse; echo x >>sparse
SCRIPT

# both SET_UP: runs that script unstaged in plain/, and staged in staged/.
both() {
	new_workdir && as_user mkdir plain staged && eval "$1" &&
		run_job -D plain "$SANDBOX/home/alice/odd-files" &&
		run_job -D staged --stage-chdir=yes "$SANDBOX/home/alice/odd-files" &&
		job_ended COMPLETED 0:0
}

test_expect_success 'a tree of odd modes, links, times, names and holes returns as it was made' '
	both : &&
	same_tree plain staged &&
	same "$(stat -c %y staged/dated)" "$(stat -c %y plain/dated)" &&
	same "$(stat -c %h staged/two)" 3 &&
	test "$(stat -c %b staged/sparse)" -lt $(($(stat -c %b plain/sparse) + 100))
'

test_expect_success 'results inherit the setgid bit and the default ACL of their destination' '
	both "chgrp lab plain staged && chmod g+s plain staged &&
		setfacl -dm u:bob:rwX,o::- plain staged" &&
	same_tree plain staged &&
	(cd plain && getfacl one empty/inner) >expected && has_line ^user:bob: expected &&
	(cd staged && getfacl one empty/inner) | diff expected -
'

test_expect_success 'links in an input resolve in scratch, and untouched ones do not return' '
	new_workdir && make_files data/file elsewhere/file &&
	as_user ln -s file data/inside && as_user ln -s ../elsewhere/file data/outside &&
	as_user ln data/file data/twin &&
	run_script --stage-in=data <<-\EOF &&
		cat data/inside data/outside >got
		readlink data/inside >>got
		stat -c %h data/twin >>got
	EOF
	file_is got data/file elsewhere/file file 2 &&
	same "$(readlink data/outside)" ../elsewhere/file &&
	has_line "returned 1 file " "$OUT"
'

test_expect_success 'a link into scratch points at the result that came home' '
	new_workdir &&
	run_job --stage-chdir=yes --wrap "echo x >result; ln -s \$PWD/result latest" &&
	same "$(readlink latest)" "$PWD/result"
'

test_expect_success 'a change that keeps the size and the time is noticed' '
	new_workdir && write_file input <<<aaaa &&
	was=$(stat -c %y input) &&
	run_script --stage-in=input <<-\EOF &&
		touch -r input $TMPDIR/was; sleep 0.02; echo bbbb >input; touch -r $TMPDIR/was input
		stat -c %y input
	EOF
	file_is input bbbb && grep -xF "$was" "$OUT"
'

# Where times are whole seconds, the job starts in the second in which its input was copied.
test_expect_success 'a new group returns, though the job gives it as soon as it starts' '
	new_workdir && make_files a b c &&
	for name in a b c; do
		run_job --stage-in=$name --wrap "chgrp lab $name" &&
		same "$(stat -c %G $name)" lab || return 1
	done
'

test_expect_success 'a tree deeper than any path returns, and is removed' '
	new_workdir &&
	run_script --stage-chdir=yes <<-\EOF &&
		part=$(printf "level/%.0s" {1..300})
		for i in 1 2 3; do mkdir -p $part && cd -P $part || exit; done
		echo deep >bottom
	EOF
	job_ended COMPLETED 0:0 &&
	same "$(find . -name bottom -printf "%d %s")" "901 5"
'

test_expect_success 'FIFOs are skipped in both directions, not waited on' '
	new_workdir && make_files data/file && as_user mkfifo data/pipe &&
	run_job --stage-in=data --wrap "mkfifo new-pipe; ls data >got" &&
	job_ended COMPLETED 0:0 &&
	file_is got file &&
	test ! -e new-pipe &&
	has_line "warning: .*data/pipe is not staged" "$OUT"
'

nothing_is_left() {
	[[ -z $(find "$CLUSTER/scr" -mindepth 4 ! -path "*/cache/*" ! -path "*/slots/*" \
		! -regex ".*/users/[0-9]*" -print -quit) ]]
}

test_expect_success 'all that was in scratch is removed' 'wait_until nothing_is_left'

test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
