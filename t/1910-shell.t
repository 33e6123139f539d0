#!/bin/bash
test_description='./dev shell'
. "$(dirname "$0")/sharness.d/setup.bash"

test_expect_success './dev shell is the shell of a user, who can run the job that it suggests' '
	echo "id -un; sbatch --wait md3.sh; ls; stagehand doctor" |
		(cd "$SOURCE_DIR" && ./dev shell) >shown &&
	has_line "^alice$" shown &&
	has_line "^a_md3.nc$" shown &&
	has_line "^No problem was found" shown
'

test_done
