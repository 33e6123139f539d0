#!/bin/bash
test_description='A short soak: random jobs under random faults'
. "$(dirname "$0")/sharness.d/setup.bash"
if [[ ! -x $STAGEHAND_BUILD/t/tools/slowfs || ! -e /dev/fuse ]]; then
	skip_all='FUSE is not available'
	test_done
fi

test_expect_success 'random jobs under random faults lose no result, and leave the nodes clean' '
	(cd "$SOURCE_DIR" && t/tools/soak 75 1)
'

test_done
