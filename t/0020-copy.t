#!/bin/bash
test_description='stagehand copy: the copy engine alone'
. "$(dirname "$0")/sharness.d/setup.bash"
install_stagehand || bail_out "stagehand is not built"

stagehand() { as_user stagehand "$@"; }

test_expect_success 'a tree arrives with its contents, modes, links and empty directories' '
	new_workdir &&
	make_files src/a src/.hidden src/sub/deep/b "src/with space" "src/new${LF}line" &&
	as_user mkdir -m 750 src/empty &&
	as_user ln -s sub/deep/b src/link &&
	as_user touch src/zero &&
	chmod 751 src/a &&
	stagehand copy src dest &&
	same_tree src dest
'

test_expect_success 'a single file arrives under its new name, with its modification time' '
	new_workdir &&
	make_files old &&
	touch -d "2001-02-03 04:05:06.789" old &&
	stagehand copy old new &&
	file_is new old &&
	same "$(stat -c %y new)" "$(stat -c %y old)"
'

test_expect_success 'thousands of small files and a large one all arrive intact' '
	new_workdir &&
	as_user mkdir -p src/{1..30} &&
	as_user bash -c "for f in src/{1..30}/{1..100}; do echo \$f >\$f; done" &&
	head -c 70000001 /dev/urandom | write_file src/large &&
	stagehand copy src dest &&
	same_tree src dest
'

test_expect_success 'a read-only directory is copied with what it holds' '
	new_workdir &&
	make_files src/frozen/a &&
	chmod 555 src/frozen &&
	stagehand copy src dest &&
	same_tree src dest
'

test_expect_success 'a second copy brings the destination up to date' '
	new_workdir &&
	make_files src/a src/b &&
	stagehand copy src dest &&
	echo changed >src/a &&
	make_files src/c &&
	stagehand copy src dest &&
	same_tree src dest
'

test_expect_success 'a reader of a file that a copy replaces goes on seeing all of the old one' '
	new_workdir &&
	make_files old new &&
	{ stagehand copy new old && same "$(cat)" old; } <old &&
	file_is old new
'

test_expect_success 'a full disk fails the copy and leaves the old file whole, with no litter' '
	new_workdir &&
	mkdir small &&
	mount -t tmpfs -o size=1m,uid=alice tmpfs small &&
	make_files small/result &&
	head -c 3M /dev/urandom | write_file result &&
	test_expect_code 1 stagehand copy result small/result 2>err &&
	has_line "^stagehand: .*result.*No space left" err &&
	file_is small/result small/result &&
	files_are small result
'

test_expect_success 'copying a missing source exits 1 and names the path and the cause' '
	new_workdir &&
	test_expect_code 1 stagehand copy absent dest 2>err &&
	has_line "^stagehand: .*absent.*No such file" err &&
	test ! -e dest
'

test_expect_success 'copying an unreadable file exits 1 and names the file' '
	new_workdir &&
	make_files src/open src/secret &&
	chmod 0 src/secret &&
	test_expect_code 1 stagehand copy src dest 2>err &&
	has_line "^stagehand: .*secret.*Permission denied" err &&
	test ! -e dest/secret
'

test_expect_success 'a call with too few arguments, or of an unknown command, exits 2' '
	test_expect_code 2 stagehand copy only-one &&
	test_expect_code 2 stagehand no-such-command
'

test_done
