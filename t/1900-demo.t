#!/bin/bash
test_description='./dev demo shows what it announces'
. "$(dirname "$0")/sharness.d/setup.bash"

test_expect_success 'the demo runs to its end' '
	(cd "$SOURCE_DIR" && ./dev demo) >shown &&
	has_line "^The cluster has stopped" shown
'

test_expect_success 'the loader reads the same images from the server, from a new copy and from the cache' '
	grep ^checksum shown | uniq -c >sums && has_line "^ +3 checksum" sums &&
	has_line "staged the data .* of which 0 came" shown && has_line "staged the data .* of which 3000 came" shown
'

test_expect_success 'the Amber job runs in scratch, and it and the cancelled job return results' '
	has_line "^pmemd.cuda .* $CLUSTER/scr/" shown &&
	has_line "^stagehand: returned 2 files " shown &&
	has_line "^stagehand: returned 1 file " shown
'

test_expect_success 'the V100 draws a warning' '
	has_line "^stagehand: warning: .*[Vv]100" shown
'

test_expect_success 'the array is throttled' '
	has_line "_\[1-100%20\] +PENDING" shown
'

test_done
