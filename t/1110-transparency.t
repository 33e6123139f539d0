#!/bin/bash
test_description='Exit status, standard input and terminals behave as without the supervisor'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

# both COMMAND...: runs it with a harmless option and with a staging one, and compares the output.
both() {
	new_workdir &&
		"$1" --comment=plain "${@:2}" >plain &&
		"$1" --stage-chdir=yes "${@:2}" >staged &&
		test_cmp plain staged
}

batch_outcome() {
	run_job "$1" --wrap "ulimit -c 0; $2" && echo "$(job_field JobState) $(job_field ExitCode)"
}

srun_status() {
	srun "$1" sh -c "$2"
	echo $?
}

test_expect_success 'of the two jobs that these tests compare, the staged one is supervised' '
	parent() { srun "$1" sh -c "ps -o comm= \$PPID"; } &&
	same "$(parent --comment=plain)" slurmstepd &&
	same "$(parent --stage-chdir=yes)" stagehand
'

test_expect_success 'the exit code of a script is that of the job' '
	both batch_outcome "exit 42" &&
	file_is staged "FAILED 42:0"
'

test_expect_success 'a script that dies of a signal is reported so' '
	both batch_outcome "kill -SEGV \$\$" &&
	file_is staged "FAILED 0:11"
'

test_expect_success 'srun exits with the code of its task' '
	both srun_status "exit 255" &&
	file_is staged 255
'

test_expect_success 'srun exits with 128 and the signal that killed its task' '
	both srun_status "kill -KILL \$\$" &&
	file_is staged 137
'

test_expect_success 'a command that does not exist fails staged as it does unstaged' '
	not_found() { srun "$1" /no/such/command; echo $?; } &&
	both not_found &&
	has_no_line "^0$" staged
'

test_expect_success 'standard input reaches the task whole, and ends' '
	checksum() { seq 200000 | srun "$1" cksum; } &&
	both checksum &&
	file_is staged "$(seq 200000 | cksum)"
'

test_expect_success 'a batch script reads --input' '
	make_files ~alice/typed &&
	batch_input() { run_job "$1" --input ~alice/typed -e /dev/null --wrap cat && cat "$OUT"; } &&
	both batch_input &&
	file_is staged ~alice/typed
'

test_expect_success 'a staged task has the umask, signal mask and dispositions of a plain one' '
	both srun grep -E "^(Umask|SigBlk|SigIgn):" /proc/self/status &&
	has_line SigBlk staged
'

test_expect_success 'the task inherits no extra descriptor and no child' '
	both srun perl -e "print qq(\$_\\n) for glob(q(/proc/self/fd/*)), wait" &&
	has_line "^-1$" staged
'

# Types into `srun --pty bash`, and prints what that shell noted and how srun exited.
terminal_session() {
	local notes=$PWD/notes$1
	# The program does not fork: Ctrl-Z between a shell's vfork and exec would stop only the child.
	local idle='$| = 1; $SIG{CONT} = sub { say q(resumed) }; say q(running); sleep 1 while 1'
	rm -f keys && mkfifo keys || return
	as_user script -qec "stty rows 31 cols 97; srun $1 --pty bash --norc" /dev/null <keys >&2 &
	{
		echo "{ test -t 0 && echo terminal; stty size; } >$notes" &&
			echo "perl -E '$idle' >>$notes" &&
			wait_for_line running "$notes" &&
			printf '\032' &&
			wait_until eval 'pgrep -r T -f "^perl -E" >/dev/null' &&
			echo "jobs -s | grep -c Stopped >>$notes; fg" &&
			wait_for_line resumed "$notes" &&
			printf '\003' &&
			wait_until eval '! pgrep -f "^perl -E" >/dev/null' &&
			echo 'echo typed >result; exit 7'
		wait $!
		echo "exit $?" >>"$notes"
	} >keys
	cat "$notes" result && rm result
}

test_expect_success 'a staged srun --pty bash has a sized terminal, job control and Ctrl-C' '
	both terminal_session &&
	file_is staged terminal "31 97" running 1 resumed "exit 7" typed
'

test_done
