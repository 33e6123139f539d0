#!/bin/bash
test_description='What a script names is staged, refused or warned of, though no option lists it'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

test_expect_success 'a helper brings what it names, and a Python program its modules; the opening line says so' '
	new_workdir && make_files in unrelated table.3 && write_file pkg/__init__.py <<<"b = 2" &&
	write_file util.py <<<"a = 1" && write_file train.py <<<"import util, pkg; print(util.a + pkg.b)" &&
	write_script helper <<<"n=\$(python3 -B train.py); t=table; cat \$t.\$SLURM_ARRAY_TASK_ID; echo \$n; ls" &&
	run_job -a 3 -o out --stage-in=in --wrap ./helper &&
	has_line "^stagehand: staged 6 files .*; 5 files because the script names helper, " out &&
	has_line ^table.3 out && has_line "^3$" out && has_no_line ^unrelated out
'

test_expect_success 'what the options rename or exclude is not overridden' '
	new_workdir && make_files a.in md.in secret &&
	run_job --stage-in=a.in:md.in --stage-exclude=secret --wrap "cat md.in secret >got" && file_is got a.in
'

test_expect_success 'one that is too large draws a warning at submission, unless an option covers it' '
	new_workdir && make_files in && as_user truncate -s 65M big &&
	submit --hold --stage-in=in --wrap "wc big" 2>said && scancel "$JOB" &&
	has_line "warning: the script names .big., too large.*--stage-in" said &&
	submit --hold --stage-in=big::cache --wrap "wc big" 2>said && scancel "$JOB" && test_must_be_empty said
'

test_expect_success 'a path through .. is refused with the remedy, also where only the node sees the script' '
	new_workdir && make_files ref run/in && cd run &&
	job_is_refused "STAGE_ORIGIN/\.\./ref" --stage-in=in --wrap "cat ../ref" &&
	job_is_refused "STAGE_ORIGIN/\.\./out" --stage-in=in < <(printf "#!/bin/bash\necho x >../out\n") &&
	run_script --stage-in=in <<<"echo ran; echo x >\${SLURM_NODEID}/../../out" && job_ended FAILED 66:0 && has_no_line ^ran "$OUT" &&
	run_job --stage-in=in --wrap "cat \$STAGE_ORIGIN/../ref >got; mkdir b; cd b; cp ../in ." &&
	file_is got ref && file_is b/in run/in
'

test_expect_success 'a deeper directory that has files is not there as an empty one' '
	new_workdir && make_files in runs/checkpoint-5/model && as_user mkdir runs/plots &&
	run_job --stage-in=in --wrap "ls \$(echo snur | rev) >got" && file_is got plots
'

test_expect_success 'the closing line blames a cd only if the script has one' '
	new_workdir && make_files in && run_job --stage-in=in --wrap true &&
	has_line "returned nothing: no file is new or changed in scratch$" "$OUT"
'

test_expect_success 'and names the places that results reached, and no other' '
	new_workdir && make_files in &&
	run_job --stage-in=in --stage-out=in,a:far/,b:near/ --wrap "touch a b" &&
	has_line "returned 2 files \(0 B\) to $PWD/far, $PWD/near in " "$OUT"
'

test_expect_success "an earlier job's result that is staged so, and overwritten, is still kept" '
	new_workdir && make_files in out && run_job --stage-in=in --wrap "sort -o out in" &&
	has_line "because the script names out" "$OUT" && file_is out in && file_is "replaced-$JOB/out" out
'

test_expect_success 'a glob of which the options list a part stays that part' '
	new_workdir && make_files 1.in 2.in && run_job -a 2 --stage-in=%a.in --wrap "cat *.in >got" && file_is got 2.in
'

test_expect_success 'a function that is called after a cd may use ..' '
	new_workdir && make_files in && run_job --stage-in=in --wrap "f() { cp ../in .; }; mkdir b; cd b; f" && file_is b/in in
'

test_expect_success '--export-file refuses the options that it would drop' '
	new_workdir && printf "A=1\0" | write_file variables &&
	job_is_refused "export-file would drop" --export-file=variables --stage-scratch --wrap true &&
	write_script job <<<"#SBATCH --export-file=variables --stage-scratch" &&
	job_is_refused "export-file would drop" <job &&
	cat job | job_is_refused "export-file would drop"
'

# Debian has no scrontab, so sbatch stands in under its name.
test_expect_success 'and so does scrontab' '
	test_must_fail as_user bash -c "exec -a scrontab sbatch --stage-scratch --wrap true" 2>said &&
	has_line "scrontab would drop --stage-scratch" said
'

test_expect_success 'the target of a link that the script makes is looked for from the directory of the link' '
	new_workdir && make_files log table d/f &&
	run_script --stage-in=d <<<"ln -s ../log d/link; ln -s ../table d; echo more >>d/link; cat d/table >seen" &&
	file_is log log more && file_is seen table && test ! -e "replaced-$JOB"
'

test_expect_success 'an input that is a script is not taken for the batch script' '
	new_workdir && SIGNS=$PWD && as_user mkdir run && cd run && make_files in && write_script helper.sh <<<"cat ../in >copy" && write_script job.sh <<<"mkdir d; cd d; ../helper.sh" &&
	run_job --stage-in helper.sh --stage-in in job.sh && job_ended COMPLETED 0:0 && file_is d/copy in
'

test_expect_success 'a Python batch script is not read as shell' '
	new_workdir && SIGNS=$PWD && as_user mkdir run && cd run && as_user mkdir ../share && as_user ln -s /usr/bin/python3 ../share/python3 &&
	write_file job.py <<-EOF &&
		#!$SIGNS/share/python3
		parent = "../"
		open("out", "w").write("ok\n")
	EOF
	run_job --stage-chdir=yes job.py && job_ended COMPLETED 0:0 && file_is out ok
'

test_expect_success 'the script is found after any option, and refused only if it is certainly the script' '
	new_workdir && write_script climbs <<<"cat ../in" && write_script stays <<<true &&
	for words in "--wait climbs" "-H climbs stays" "-J stays climbs" "--stage-in stays --time 5 climbs"; do
		job_is_refused "uses .*\.\./in" --stage-chdir=yes $words || return
	done &&
	for words in "stays climbs" "-J climbs stays" "--job climbs stays" "--stage-exclude climbs --wrap true"; do
		sbatch --test-only --stage-chdir=yes $words || return
	done
'

test_expect_success 'a shell script that hands itself to Python is not refused for what follows' '
	new_workdir && write_script job <<-\EOF &&
		"exec" "/usr/bin/python3" "$0"
		parent = "../"
		open("out", "w").write("ok\n")
	EOF
	run_job --stage-chdir=yes job && job_ended COMPLETED 0:0 && file_is out ok
'

test_done
