#!/bin/bash
test_description='Each part of the source includes only the layers before it'
. "$(dirname "$0")/sharness.d/setup.bash"

# The order is that of the table in the documentation.
LAYERS=$(grep -oP '^\| `lib/\K[a-z]+' "$SOURCE_DIR/docs/architecture.md" | xargs)
# included_by DIR: the folders that it takes headers from.
included_by() { grep -rhoP '^#include "\K[a-z]+(?=/)' "$SOURCE_DIR/$1" | sort -u; }

test_expect_success 'the documentation lists every layer' '
	same "$(tr " " "\n" <<<"$LAYERS" | sort)" "$(find "$SOURCE_DIR/lib" -mindepth 1 -maxdepth 1 -type d -printf "%P\n" | sort)"
'

for layer in $LAYERS; do
	allowed+="|$layer"
	test_expect_success "lib/$layer" '
		included_by "lib/$layer" >used &&
		same "$(grep -vxE "$allowed" used)" "" && has_line "^$layer$" used
	'
done

test_expect_success 'only the plugin knows SPANK, and it asks nothing of the cluster' '
	same "$(cd "$SOURCE_DIR" && grep -rl "slurm/spank.h" lib cli spank)" spank/spank.hpp &&
	included_by spank >used && has_no_line "^(cli|cluster|copy|gpu)$" used
'

test_expect_success "only one file knows which release of Slurm this is built for" '
	same "$(cd "$SOURCE_DIR" && grep -rlE "slurm_version.h|Release\{[0-9]" lib cli spank)" lib/slurm/release.cpp
'

test_done
