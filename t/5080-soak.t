#!/bin/bash
test_description='A short soak: random jobs under random faults'
. "$(dirname "$0")/sharness.d/setup.bash"
if [[ ! -x $STAGEHAND_BUILD/t/tools/slowfs || ! -e /dev/fuse ]]; then
	skip_all='FUSE is not available'
	test_done
fi

test_expect_success 'no result is lost or torn, no directory under --stage differs, no node is drained, and no scratch is left' '
	(cd "$SOURCE_DIR" && t/tools/soak 75 1)
'

test_done
