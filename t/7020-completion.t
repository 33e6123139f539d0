#!/bin/bash
test_description='Bash completion'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start 'PartitionName=main Nodes=ALL Default=YES' 'PartitionName=debug Nodes=n1'
# shellcheck source=../etc/completion/stagehand
. "$SOURCE_DIR/etc/completion/stagehand"

# offers WORD...: for the last of them, as Bash splits a line.
offers() {
	COMP_WORDS=(stagehand "$@") COMP_CWORD=$#
	_stagehand stagehand && printf '%s\n' "${COMPREPLY[@]}" | sort | xargs
}
offers_nothing() { offers "$@" >offered && file_is offered ""; }

test_expect_success 'the completion file registers its function for stagehand' '
	complete -p stagehand >out &&
	has_line "-F _stagehand" out
'

test_expect_success 'commands are completed, also those of policy, and also after --config' '
	same "$(offers gpu)" "gpu-check gpus" &&
	same "$(offers --config plan pl)" plan &&
	same "$(offers policy "")" "audit install replay report waive"
'

test_expect_success 'the options that are offered are those of the command at hand' '
	same "$(offers --)" "--config --help --version" &&
	same "$(offers policy install --)" "--help --json --output" &&
	same "$(offers plan --stage-scratch --stage-e)" "--stage-env --stage-every --stage-exclude"
'

test_expect_success 'the value of an option with fixed choices is completed' '
	same "$(offers plan --gpu-check "")" "fail off warn" &&
	same "$(offers plan --stage-chdir =)" "each no yes" &&
	same "$(offers plan --stage-chdir = y)" yes
'

test_expect_success 'the names of partitions are completed' '
	same "$(offers plan --partition d)" debug &&
	same "$(offers gpus "")" "debug main"
'

test_expect_success 'the completion of file names is left to Bash' '
	offers_nothing plan "" &&
	offers_nothing --config pl &&
	offers_nothing recover 12 -- --
'

test_done
