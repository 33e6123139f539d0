#!/bin/bash
test_description='What a script names is staged, refused or warned of, though no option lists it'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

# Enters a directory whose parent the user may write, and sets $PROJECT to that parent.
new_project() { new_workdir && PROJECT=$PWD && as_user mkdir run && cd run || return; }

test_expect_success 'what a helper names is staged and announced, down to its Python modules' '
	new_workdir &&
	make_files in unrelated table.3 &&
	write_file pkg/__init__.py <<<"b = 2" &&
	write_file util.py <<<"a = 1" &&
	write_file train.py <<<"import util, pkg; print(util.a + pkg.b)" &&
	write_script helper <<-\EOF &&
		n=$(python3 -B train.py); t=table; cat $t.$SLURM_ARRAY_TASK_ID; echo $n; ls
	EOF
	run_job -a 3 -o out --stage-in=in --wrap ./helper &&
	has_line "^stagehand: staged 6 files .*; 5 files because the script names helper, " out &&
	has_line ^table.3 out &&
	has_line "^3$" out &&
	has_no_line ^unrelated out
'

test_expect_success 'a name in the script does not override what the options rename or exclude' '
	new_workdir &&
	make_files a.in md.in secret &&
	run_job --stage-in=a.in:md.in --stage-exclude=secret --wrap "cat md.in secret >got" &&
	file_is got a.in
'

test_expect_success 'an unlisted input that is too large draws a warning at submission' '
	new_workdir &&
	make_files in &&
	as_user truncate -s 65M big &&
	submit --hold --stage-in=in --wrap "wc big" 2>said &&
	scancel "$JOB" &&
	has_line "warning: the script names .big., too large.*--stage-in" said
'

test_expect_success 'a large input that an option covers draws no warning' '
	new_workdir &&
	as_user truncate -s 65M big &&
	submit --hold --stage-in=big::cache --wrap "wc big" 2>said &&
	scancel "$JOB" &&
	test_must_be_empty said
'

test_expect_success 'a path through .. is refused at submission, with the remedy' '
	new_workdir &&
	make_files ref run/in &&
	cd run &&
	job_is_refused "STAGE_ORIGIN/\.\./ref" --stage-in=in --wrap "cat ../ref" &&
	job_is_refused "STAGE_ORIGIN/\.\./out" --stage-in=in < <(printf "#!/bin/bash\necho x >../out\n")
'

test_expect_success 'a path through .. that only the node can see fails the job before it starts' '
	new_project &&
	make_files in &&
	run_script --stage-in=in <<<"echo ran; echo x >\${SLURM_NODEID}/../../out" &&
	job_ended FAILED 66:0 &&
	has_no_line ^ran "$OUT"
'

test_expect_success 'a script may use .. after $STAGE_ORIGIN, or after a cd' '
	new_workdir &&
	make_files ref run/in &&
	cd run &&
	run_job --stage-in=in --wrap "cat \$STAGE_ORIGIN/../ref >got; mkdir b; cd b; cp ../in ." &&
	file_is got ref &&
	file_is b/in run/in
'

test_expect_success 'a deeper directory that has files does not appear in scratch as an empty one' '
	new_workdir &&
	make_files in runs/checkpoint-5/model &&
	as_user mkdir runs/plots &&
	run_job --stage-in=in --wrap "ls \$(echo snur | rev) >got" &&
	file_is got plots
'

test_expect_success 'the closing line blames no cd if the script has none' '
	new_workdir &&
	make_files in &&
	run_job --stage-in=in --wrap true &&
	has_line "returned nothing: no file is new or changed in scratch$" "$OUT"
'

test_expect_success 'the closing line names the places that results reached, and no other' '
	new_workdir &&
	make_files in &&
	run_job --stage-in=in --stage-out=in,a:far/,b:near/ --wrap "touch a b" &&
	has_line "returned 2 files \(0 B\) to $PWD/far, $PWD/near in " "$OUT"
'

test_expect_success "an old result that is staged by its name, and overwritten, is still kept" '
	new_workdir &&
	make_files in out &&
	run_job --stage-in=in --wrap "sort -o out in" &&
	has_line "because the script names out" "$OUT" &&
	file_is out in &&
	file_is "replaced-$JOB/out" out
'

test_expect_success 'a glob in the script brings nothing more if the options list a part of it' '
	new_workdir &&
	make_files 1.in 2.in &&
	run_job -a 2 --stage-in=%a.in --wrap "cat *.in >got" &&
	file_is got 2.in
'

test_expect_success 'a function that is called after a cd may use ..' '
	new_workdir &&
	make_files in &&
	run_job --stage-in=in --wrap "f() { cp ../in .; }; mkdir b; cd b; f" &&
	file_is b/in in
'

test_expect_success '--export-file refuses the options that it would drop' '
	new_workdir &&
	printf "A=1\0" | write_file variables &&
	job_is_refused "export-file would drop" --export-file=variables --stage-scratch --wrap true &&
	write_script job <<<"#SBATCH --export-file=variables --stage-scratch" &&
	job_is_refused "export-file would drop" <job &&
	cat job | job_is_refused "export-file would drop"
'

# Debian has no scrontab, so sbatch stands in under its name.
test_expect_success 'scrontab refuses the options that it would drop' '
	test_must_fail as_user bash -c "exec -a scrontab sbatch --stage-scratch --wrap true" 2>said &&
	has_line "scrontab would drop --stage-scratch" said
'

test_expect_success 'the target of a link that the script makes is sought from where the link is' '
	new_workdir &&
	make_files log table d/f &&
	run_script --stage-in=d <<-\EOF &&
		ln -s ../log d/link; ln -s ../table d; echo more >>d/link; cat d/table >seen
	EOF
	file_is log log more &&
	file_is seen table &&
	test ! -e "replaced-$JOB"
'

test_expect_success 'an input that is a script is not taken for the batch script' '
	new_project &&
	make_files in &&
	write_script helper.sh <<<"cat ../in >copy" &&
	write_script job.sh <<<"mkdir d; cd d; ../helper.sh" &&
	run_job --stage-in helper.sh --stage-in in job.sh &&
	job_ended COMPLETED 0:0 &&
	file_is d/copy in
'

test_expect_success 'a Python batch script is not read as shell' '
	new_project &&
	as_user mkdir ../share &&
	as_user ln -s /usr/bin/python3 ../share/python3 &&
	write_file job.py <<-EOF &&
		#!$PROJECT/share/python3
		parent = "../"
		open("out", "w").write("ok\n")
	EOF
	run_job --stage-chdir=yes job.py &&
	job_ended COMPLETED 0:0 &&
	file_is out ok
'

test_expect_success 'the batch script is found, and checked, after any option' '
	new_workdir &&
	write_script climbs <<<"cat ../in" &&
	write_script stays <<<true &&
	for words in "--wait climbs" "-H climbs stays" "-J stays climbs" \
		"--stage-in stays --time 5 climbs"; do
		job_is_refused "uses .*\.\./in" --stage-chdir=yes $words || return
	done
'

test_expect_success 'a file that is only an argument is not checked as the batch script' '
	new_workdir &&
	write_script climbs <<<"cat ../in" &&
	write_script stays <<<true &&
	for words in "stays climbs" "-J climbs stays" "--job climbs stays" \
		"--stage-exclude climbs --wrap true"; do
		sbatch --test-only --stage-chdir=yes $words || return
	done
'

test_expect_success 'a shell script that hands itself to Python is not refused for what follows' '
	new_workdir &&
	write_script job <<-\EOF &&
		"exec" "/usr/bin/python3" "$0"
		parent = "../"
		open("out", "w").write("ok\n")
	EOF
	run_job --stage-chdir=yes job &&
	job_ended COMPLETED 0:0 &&
	file_is out ok
'

test_done
