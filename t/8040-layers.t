#!/bin/bash
test_description="Each folder includes only the layers before it, and root links no user's code"
. "$(dirname "$0")/sharness.d/setup.bash"

# The order is that of the table in the documentation.
LAYERS=$(grep -oP '^\| `lib/\K[a-z0-9/]+' "$SOURCE_DIR/docs/architecture.md" | xargs)
# included_by DIR: the folders that its own files take headers from.
included_by() { grep -hoP '^#include "\K[a-z0-9/]+(?=/)' "$SOURCE_DIR/$1"/*.?pp | sort -u; }
# defined_in FILE...: the functions of ours that they have, other than inline ones.
defined_in() {
	nm --defined-only "$@" | awk '$2 == "T" && $3 ~ /stagehand/ { print $3 }' | sort -u
}
# in_source GREP_ARGUMENT...: searches all the C++.
in_source() { (cd "$SOURCE_DIR" && grep -r --include='*.?pp' "$@" lib root cli spank); }
# documented HEADING: the first column of that table in security.md.
documented() {
	sed -n "/^| $1 |/,/^$/p" "$SOURCE_DIR/docs/security.md" | grep -oP '^\| `\K\w+' | sort
}

test_expect_success 'the documentation lists every layer' '
	same "$(tr " " "\n" <<<"$LAYERS" | sort)" \
		"$(find "$SOURCE_DIR/lib" -mindepth 1 -type d -printf "%P\n" | grep -v .deps | sort)"
'

for layer in $LAYERS; do
	allowed+="|$layer"
	test_expect_success "lib/$layer includes only the layers before it" '
		included_by "lib/$layer" >used &&
		same "$(grep -vxE "$allowed" used)" "" && has_line "^$layer$" used
	'
done

test_expect_success 'no two headers define a type of one name, which the linker would mix up' '
	(cd "$SOURCE_DIR" && grep -rhoP --include="*.hpp" "^(struct|class) \K\w+(?=.* \{)" lib) |
		sort >types &&
	has_line "^Plan$" types && same "$(uniq -d types)" ""
'

test_expect_success 'no module includes itself by way of others' '
	in_source -oP "^#include \"\K[^\"]+" |
		sed "s,^lib/,,; s/\..pp//g; s/:/ /" >edges &&
	has_line "^job/task job/supervise$" edges && tsort edges >order
'

test_expect_success "stagehand-root has none of the user's code" '
	included_by root >used && file_is used config root slurm store sys &&
	defined_in "$STAGEHAND_BUILD/libstagehand.a" >users && has_line decode_plan users &&
	defined_in "$STAGEHAND_BUILD/stagehand-root" >roots && has_line close_run roots &&
	same "$(comm -12 users roots)" "" &&
	ar t "$STAGEHAND_BUILD/libbase.a" | sort >members &&
	file_is members {capabilities,config,format,slurm,store,sys}.o
'

test_expect_success 'stagehand-root loads no library but libyaml' '
	readelf -d "$STAGEHAND_BUILD/stagehand-root" | grep -oP "NEEDED.*\[\K[a-z]+" >needed &&
	same "$(grep -vxE "ld|lib(c|m|pthread|asan|ubsan|stdc|gcc)" needed)" libyaml
'

test_expect_success 'only one file changes identity' '
	same "$(in_source -lE "\<set(res|re|e|fs)?[ug]id\(|setgroups\(")" lib/sys/identity.cpp
'

test_expect_success 'only one file changes capabilities' '
	same "$(in_source -lE "cap_set_proc|capset|KEEPCAPS")" lib/sys/capabilities.cpp
'

test_expect_success 'on a node, only user_plan.cpp of the plugin can parse a plan' '
	has_line "include \"plan/" "$SOURCE_DIR/spank/user_plan.cpp" &&
	test_expect_code 1 grep -E "include \"(plan|script)/|Fields::decode" \
		"$SOURCE_DIR"/spank/{plugin.cpp,root_*.?pp,spank.hpp,user_plan.hpp,user_task.cpp}
'

test_expect_success "root's requests are in one table, which security.md repeats" '
	same "$(cd "$SOURCE_DIR" && grep -lE "read_line|read_all\(STDIN" root/*.cpp)" root/main.cpp &&
	grep -oP "^ *\{\"\K\w+(?=\", Asker::)" "$SOURCE_DIR/root/main.cpp" | sort >requests &&
	has_line "^room$" requests && same "$(documented request)" "$(cat requests)"
'

test_expect_success "security.md has each of root's errands" '
	grep -A1 "names_of(Errand" "$SOURCE_DIR/lib/store/errands.hpp" | grep -oP "\"\K\w+" |
		sort >errands &&
	has_line "^conclude$" errands && same "$(documented errand)" "$(cat errands)"
'

test_expect_success 'only the plugin knows SPANK' '
	same "$(in_source -l slurm/spank.h)" spank/spank.hpp &&
	included_by spank >used && file_is used config plan script slurm spank store sys
'

# reached_from DIR: the modules of lib that its files include, by way of any others.
reached_from() {
	local known='' next
	next=$(grep -hoP '^#include "\K[^"]+(?=\.hpp)' "$SOURCE_DIR/$1"/*.?pp | sort -u)
	while [[ $next != "$known" ]]; do
		known=$next
		next=$(for module in $known; do
			echo "$module"
			grep -shoP '^#include "\K[^"]+(?=\.hpp)' "$SOURCE_DIR/lib/$module".?pp
		done | sort -u)
	done
	echo "$known"
}

test_expect_success "the plugin runs Slurm's commands only to requeue a job from a bad node" '
	reached_from spank >reached &&
	for module in $(grep -vx slurm/slurm_command reached); do
		! grep -qs slurm/slurm_command.hpp "$SOURCE_DIR"/{,lib/}"$module".?pp || echo "$module"
	done >callers &&
	file_is callers slurm/requeue &&
	test_expect_code 1 grep -r slurm_command.hpp "$SOURCE_DIR/spank"
'

test_expect_success "only one file knows which release of Slurm this is built for" '
	same "$(in_source -lE "slurm_version.h|Release\{[0-9]")" lib/slurm/release.cpp
'

test_done
