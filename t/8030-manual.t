#!/bin/bash
test_description='The manual pages have every command, option, variable and key of the program'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start NodeName=n1
# shellcheck source=../etc/completion/stagehand
. "$SOURCE_DIR/etc/completion/stagehand"

# section PAGE [TITLE]: its source, with the escapes and the macro for options spelled out.
section() {
	sed -E 's/\\&//g; s/\<Fl -/--/g' "$SOURCE_DIR/man/$1" |
		awk -v title="${2-}" '
			/^\.S[hs] / { line = ", " substr($0, 5) ","; on = index(line, ", " title ",") }
			on || !title'
}

# covers FILE WORD...: there is at least one word, and the file has each.
covers() {
	local word status=0
	(($# > 1)) || return
	for word in "${@:2}"; do
		grep -qE -- "(^|[^[:alnum:]_-])$word($|[^[:alnum:]_-])" "$1" ||
			{ echo "$1 lacks $word" >&2 && status=1; }
	done
	return $status
}

options_of() {
	_stagehand_options "$(stagehand "$@" --help)" | cut -d' ' -f1 | grep -vx -e --help
}
job_options() { sbatch --help | grep -oE '^ +--(stage[a-z-]*|gpu-(arch|mem|check))' | xargs; }
commands() {
	_stagehand_commands "$(stagehand --help)" | grep -vx -e policy -e cache
	for group in policy cache; do
		_stagehand_commands "$(stagehand $group --help)" | sed "s/^/$group /"
	done
}

# keys_below KEY...: as the program lists them when it meets an unknown one.
keys_below() {
	local yaml='{"?": 1}' i
	for ((i = $#; i > 0; i--)); do yaml="{${!i}: $yaml}"; done
	echo "$yaml" >probe.yaml
	stagehand --config probe.yaml copy x y 2>&1 | sed -n 's/.*the keys here are //p' | tr -d ,
}

# all_keys KEY...: at any depth below, other than in the maps whose keys are a site's own names.
all_keys() {
	local key
	for key in $(keys_below "$@"); do echo "$key" && all_keys "$@" "$key"; done
}

test_expect_success 'a word that a page lacks is noticed' '
	section stagehand.1 gc >page &&
	covers page --json && ! covers page --jso && ! covers page --fix && ! covers page
'

test_expect_success 'stagehand(1) has a section for each command, with its options' '
	section stagehand.1 >page && covers page $(options_of) &&
	commands >commands && has_line "^policy audit$" commands && has_line "^doctor$" commands &&
	while read -r command; do
		section stagehand.1 "$command" >page && has_line "^\.Ss" page &&
		{ ! grep -q "Xr stagehand-spank" page || section stagehand-spank.8 >>page; } &&
		covers page $(options_of $command) || return
	done <commands
'

test_expect_success 'stagehand(1) has each check of doctor' '
	section stagehand.1 doctor | grep "^\.It" >page &&
	covers page $(stagehand doctor --skip=x 2>&1 | sed "s/.* one of //; s/,//g")
'

test_expect_success 'stagehand-spank(8) has each option of sbatch, and its variable' '
	same "$(job_options)" "$(options_of run | xargs)" &&
	section stagehand-spank.8 | grep -E "^\.(It|Ev) " >page &&
	covers page $(job_options) $(job_options | tr a-z- A-Z_ | sed "s/__/STAGEHAND_/g")
'

test_expect_success 'stagehand-spank(8) has each flag of an input or result' '
	section stagehand-spank.8 | grep "^\.It" >page &&
	for option in --stage-in --stage-out; do
		flags=$(stagehand plan $option=a:b:x 2>&1 | sed "s/.*the flags are //; s/,//g") &&
		covers page $flags || return
	done
'

test_expect_success "stagehand-spank(8) has each argument of the plugin's line" '
	section stagehand-spank.8 INSTALLATION | grep "^\.It" >page &&
	keys=$(grep -oP "keys\(\) \{ return \{\K[^}]*" "$SOURCE_DIR/lib/slurm/plugstack.hpp") &&
	covers page $(tr -d \", <<<"$keys")
'

# Both give a line for each difference: its text, and an x for each way to stage that has it.
manuals_differences() {
	sed -n '/^T{/,/^T}/p' "$SOURCE_DIR/man/stagehand-spank.8" | tr '\n' ' ' |
		sed -E 's/T\{ //g; s/ T\}([|x]+) /\1\n/g'
}
twins_differences() {
	PYTHONPATH=$SOURCE_DIR/t/tools python3 -B - <<-\EOF
		from twin import DIFFERENCES
		for ways, text in DIFFERENCES.values():
		    print(text, *("x" * (way in ways.split()) for way in ("data", "stage", "in")), sep="|")
	EOF
}

test_expect_success "the manual's table of differences from an unstaged job is the twin's" '
	manuals_differences >manual && has_line "stays in the origin.*[|]{3}x$" manual &&
	twins_differences >twin && diff -u manual twin
'

test_expect_success 'stagehand.yaml(5) has each key in its section, and so has the example' '
	has_line "^scratch .* policy$" <(keys_below) &&
	for top in $(keys_below | sed "s/policy//"); do
		section stagehand.yaml.5 "$top" | grep -E "^\.(It )?(Ic|Cm)" >page &&
		covers page $(all_keys "$top") &&
		covers "$SOURCE_DIR/etc/stagehand.yaml" $(all_keys "$top" | grep -vx gather) || return
	done &&
	section stagehand.yaml.5 gpu >page && covers page $(keys_below gpu types some)
'

test_expect_success 'stagehand-policy(8) has each key, those of a rule in its section' '
	section stagehand-policy.8 >whole && covers whole $(all_keys policy) &&
	for rule in $(keys_below policy partitions some | sed "s/exempt\|mode//g"); do
		section stagehand-policy.8 "$rule" >page &&
		covers page "$rule" $(keys_below policy "$rule" | sed "s/action\|exempt\|mode//g") || return
	done
'

test_expect_success "the admin guide's settings are valid" '
	awk "/^ *\`\`\`$/ { on = 0 } on { print >(\"guide\" n \".yaml\") }
		/^ *\`\`\`yaml/ { on = ++n }" "$SOURCE_DIR/docs/admin-guide.md" &&
	for file in guide*.yaml; do stagehand --config "$file" gpus || return; done
'

test_expect_success 'docs/options.md was made from the present manual page' '
	sum=$(cksum <"$SOURCE_DIR/man/stagehand-spank.8") &&
	has_line "^<!-- .*[(]$sum[)]" "$SOURCE_DIR/docs/options.md" &&
	covers "$SOURCE_DIR/docs/options.md" $(job_options)
'

# anchors_in FILE: as GitHub makes them of the headings.
anchors_in() { sed -n 's/^##* //p' "$1" | tr 'A-Z ' a-z- | tr -cd 'a-z0-9_\n-'; }

test_expect_success 'each link between the documents leads to a file and a heading' '
	for page in "$SOURCE_DIR"/{README.md,docs/*.md,t/README.md}; do
		for link in $(grep -oP "\]\(\K(?!http)[^)]+" "$page"); do
			file=$(dirname "$page")/${link%#*} && { [[ $link != "#"* ]] || file=$page; } &&
			test -e "$file" &&
			{ [[ $link != *"#"* ]] || has_line "^${link#*#}$" <(anchors_in "$file"); } ||
			{ echo "$page: $link"; return 1; }
		done
	done
'

test_expect_success 'the changelog starts with the version that the program gives' '
	same "$(stagehand --version | grep -oP "\d+\.\d+\.\d+" | head -n 1)" \
		"$(sed -n "s/^## //p" "$SOURCE_DIR/CHANGELOG.md" | head -n 1)"
'

test_done
