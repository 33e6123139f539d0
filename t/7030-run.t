#!/bin/bash
test_description='stagehand run: staging with no plugin'
. "$(dirname "$0")/sharness.d/setup.bash"
: >"$CLUSTER/plugstack.conf"
cluster_start
own_var_tmp
install -d -m 1777 "$SANDBOX/local"
export TMPDIR=$SANDBOX/local

run() { as_user stagehand run "$@"; }
scratch_is_gone() { wait_until eval "[[ -z \$(ls -A $SANDBOX/local) ]]"; }

test_expect_success 'with no scheduler, run stages, runs in scratch, and returns the results' '
	new_workdir &&
	make_files a.in &&
	write_script tool <<<"cp a.in a.out; pwd >where; cat >stdin; exit 3" &&
	echo typed | test_expect_code 3 run --stage-in="*.in" -- ./tool 2>"$SANDBOX/said" &&
	files_are . a.in a.out tool where stdin &&
	has_line "^$SANDBOX/local/[0-9]+$" where &&
	file_is stdin typed &&
	same "$(cut -d" " -f2-3 "$SANDBOX/said" | xargs)" "staged 2 returned 3" &&
	scratch_is_gone
'

test_expect_success 'run passes the words of the command as they are' '
	same "$(run --stage-scratch -- printf "%s|" "[a,b]" --json -- "" "x y")" "[a,b]|--json|--||x y|"
'

test_expect_success 'each failure of run itself has its own exit code' '
	new_workdir &&
	test_expect_code 2 run --stage-in=a:b:c -- true &&
	test_expect_code 2 run --stage-scratch &&
	test_expect_code 66 run --stage-in=absent -- touch "$PWD/ran" &&
	test_expect_code 74 run --stage-out=absent::required -- true &&
	test_expect_code 127 run --stage-scratch -- no-such-program &&
	files_are . &&
	scratch_is_gone
'

test_expect_success 'under PBS, the origin is where the job was submitted' '
	new_workdir &&
	make_files input &&
	(
		cd ~alice &&
		PBS_JOBID=4711.server PBS_O_WORKDIR=$OLDPWD \
			run --stage-in=input --stage-out=where:where.%j -- sh -c "pwd >where"
	) &&
	file_is where.4711 "$SANDBOX/local/4711"
'

test_expect_success 'under plain Slurm, run saves checkpoints and returns results on scancel' '
	new_workdir &&
	submit_script <<-\EOF &&
		exec stagehand run --stage-chdir=yes --stage-checkpoint=state --stage-every=1s -- \
			sh -c "trap \"pwd >result; exit\" TERM; echo 1 >state; sleep infinity & wait"
	EOF
	wait_until test -e state &&
	test ! -e result &&
	scancel "$JOB" &&
	wait_job &&
	file_is result "$SANDBOX/local/$JOB"
'

test_expect_success 'a second run finds a cached input' '
	new_workdir &&
	make_files data/x &&
	run --stage-in=data::cache -- true &&
	run --stage-in=data::cache -- cat data/x 2>said >got &&
	file_is got data/x &&
	has_line "from the node.s cache" said
'

test_expect_success 'results that run could not deliver can be recovered' '
	new_workdir &&
	as_user mkdir -m 555 out &&
	PBS_JOBID=1 test_expect_code 74 run --stage-chdir=yes -- touch out/held &&
	chmod u+w out &&
	as_user stagehand recover 1 &&
	files_are . out/held
'

test_expect_success 'results that a SIGKILL of run left can be recovered' '
	new_workdir &&
	PBS_JOBID=2 test_expect_code 137 run --stage-chdir=yes -- sh -c \
		"touch killed; kill -KILL \$PPID" &&
	wait_until as_user stagehand recover 2 --here &&
	files_are . killed &&
	run --stage-scratch -- true &&
	scratch_is_gone
'

test_done
