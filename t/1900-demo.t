#!/bin/bash
test_description='./dev demo shows what it announces'
. "$(dirname "$0")/sharness.d/setup.bash"

test_expect_success 'the demo runs to its end' '
	(cd "$SOURCE_DIR" && ./dev demo) >shown &&
	has_line "^The cluster has stopped" shown
'

test_expect_success 'the demo loader reads the same images from the server, a copy and the cache' '
	grep ^checksum shown | uniq -c >sums &&
	has_line "^ +3 checksum" sums &&
	has_line "staged the data .* of which 0 came" shown &&
	has_line "staged the data .* of which 3000 came" shown
'

test_expect_success 'the Amber job of the demo runs in scratch, and returns its results' '
	has_line "^pmemd.cuda .* $CLUSTER/scr/" shown &&
	has_line "^stagehand: returned 2 files " shown
'

test_expect_success 'the cancelled job of the demo returns its result' '
	has_line "^stagehand: returned 1 file " shown
'

test_expect_success 'the V100 of the demo draws a warning' '
	has_line "^stagehand: warning: .*[Vv]100" shown
'

test_expect_success 'the array of the demo is throttled' '
	has_line "_\[1-100%20\] +PENDING" shown
'

test_done
