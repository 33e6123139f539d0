#!/bin/bash
test_description='--stage-env: a cached environment that the job can write to'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start
unset PYTHONDONTWRITEBYTECODE

# new_environment [PREFIX]: in a new project, whose directory run/ is entered.
new_environment() {
	new_workdir && as_user mkdir run && cd run && ENV=$(realpath -m "${1:-../env}") &&
		as_user /usr/bin/python3 -m venv --without-pip "$ENV" &&
		SITE=$(echo "$ENV"/lib/python3*/site-packages) &&
		write_file "$SITE/pkg/__init__.py" <<<'answer = 1' &&
		make_files "$SITE"/{pkg/data,other.txt}
}
on_env() { run_script --stage-env -w n1 "$@" <<<"set -e; source $ENV/bin/activate; $(cat)"; }
was_staged() { has_line "^stagehand: staged the environment $ENV in place" "$OUT"; }
pause='echo ready; until [ -e ../go ]; do sleep 0.1; done'

# The first job runs on into the next case.
test_expect_success 'only the file that has changed in an environment is copied again' '
	new_environment &&
	submit_script --stage-env="$ENV" -w n1 <<<"$pause; cat $SITE/pkg/__init__.py" &&
	wait_for_line ^ready && first=$JOB &&
	write_file "$SITE/pkg/__init__.py" <<<"answer = 2" &&
	on_env <<<"cat $SITE/pkg/__init__.py" && has_line "^answer = 2" "$OUT" &&
	count=$(find "$ENV" ! -type d | wc -l) && links=$(find "$ENV" -type l | wc -l) &&
	has_line ": $count files .*, of which $((count - links - 1)) came from" "$OUT"
'

test_expect_success 'a running job keeps the version of the environment that it started with' '
	make_files ../go && wait_job "$first" && has_line "^answer = 1" "slurm-$first.out"
'

test_expect_success 'upgrades and removals leave an environment as they would unstaged' '
	new_environment && as_user cp -a ../env ../plain &&
	changes="rm -r pkg; mkdir pkg; echo 2 >pkg/new; rm other.txt; mkdir other.txt; touch other.txt/f
		chmod 600 ../../../pyvenv.cfg; ln -s pkg l; rm ../../../bin/activate.csh" &&
	(cd ../plain/lib/python3*/site-packages && as_user sh -ec "$changes") &&
	on_env <<<"cd $SITE; $changes" &&
	job_ended COMPLETED 0:0 && was_staged && same_tree ../plain ../env &&
	on_env <<<"ls $SITE/pkg" && has_line "^new$" "$OUT" && has_no_line "^data$" "$OUT"
'

test_expect_success 'what a job writes reaches its steps and the real environment, not the cache' '
	new_environment &&
	on_env <<-EOF &&
		echo answer = 3 >$SITE/pkg/__init__.py
		srun python -c "import pkg; print(pkg.answer)"
	EOF
	has_line "^3$" "$OUT" &&
	file_is "$SITE/pkg/__init__.py" "answer = 3" && ls "$SITE"/pkg/__pycache__/*.pyc &&
	grep -rq "answer = 1" "$CLUSTER/scr/n1/.stagehand/cache" &&
	! grep -rq "answer = 3" "$CLUSTER/scr/n1/.stagehand/cache"
'

test_expect_success 'a job neither replaces nor removes a module that another changed meanwhile' '
	new_environment &&
	submit_script --stage-env="$ENV" <<<"echo job >$SITE/other.txt; rm $SITE/pkg/data; $pause" &&
	wait_for_line ^ready && echo other | tee "$SITE"/{other.txt,pkg/data} &&
	make_files ../go && wait_job && job_ended FAILED 74:0 &&
	file_is "$SITE/other.txt" other && file_is "$SITE/pkg/data" other &&
	file_is "$SITE/other.txt.$JOB".n? job
'

test_expect_success 'what a save installed in an environment goes again if the job removes it' '
	new_environment &&
	on_env <<-EOF &&
		cd $SITE; mkdir v1; touch v1/f; echo 2 >other.txt
		stagehand put; rm -r v1 other.txt
	EOF
	has_line "returned 2 files" "$OUT" &&
	files_are "$SITE" pkg/{__init__.py,data} && test ! -e "$SITE/v1"
'

test_expect_success 'each node of a job has a copy of the environment' '
	new_environment &&
	run_script --stage-env -N2 <<-EOF &&
		source $ENV/bin/activate; srun python -c "import pkg"; srun stat -fc %T $SITE >fs
	EOF
	job_ended COMPLETED 0:0 && file_is fs overlayfs overlayfs &&
	same "$(ls "$SITE"/pkg/__pycache__ | wc -l)" 1
'

test_expect_success 'uv and pixi projects are found, also inside a directory that --stage copies' '
	install /dev/stdin "$SANDBOX/bin/uv" <<-\EOF &&
		#!/bin/sh
		shift; exec "$@"
	EOF
	cp "$SANDBOX"/bin/{uv,pixi} &&
	for pair in uv:.venv pixi:.pixi/envs/default; do
		new_environment "${pair#*:}" && make_files pyproject.toml &&
		run_script --stage --stage-env <<<"${pair%:*} run stat -fc %T $SITE >fs; touch $SITE/new" &&
		was_staged && has_line "of $PWD in place" "$OUT" &&
		file_is fs overlayfs && test -f "$SITE/new" || return
	done
'

test_expect_success 'a conda installation is copied without its other environments and downloads' '
	new_workdir && ENV=$PWD/conda &&
	make_files conda/{conda-meta/history,bin/tool,pkgs/large,envs/other/f} &&
	run_script --stage-env=conda <<<"cat conda/pkgs/large conda/envs/other/f >seen" &&
	has_line "conda in place .*: 2 files" "$OUT" && file_is seen conda/pkgs/large conda/envs/other/f
'

test_expect_success 'a job whose script names no environment is told that none was found' '
	new_environment && run_script --stage-env <<<true && has_line "none was found" "$OUT"
'

test_expect_success 'a job on two nodes that installs packages uses the real environment' '
	new_environment &&
	run_script --stage-env -N2 <<<"source $ENV/bin/activate; python -m pip install x; true" &&
	has_line "not staged: the job installs" "$OUT"
'

test_expect_success "a colleague's environment is used where it is, and a line says why" '
	new_environment && chown -R bob "$ENV" && on_env <<<"python -c \"import pkg\"" &&
	job_ended COMPLETED 0:0 && has_line "not staged: .*someone else" "$OUT"
'

# A second package, with a large file beside it, which a first job has not used.
new_known_environment() {
	new_environment && make_files "$SITE"/rare/{x,y,deep/{1..3}} &&
		write_file "$SITE/rare/__init__.py" <<<'answer = 2' &&
		head -c 3M /dev/zero | write_file "$SITE/pkg/large.so" &&
		as_user "$ENV/bin/python" -m compileall -q "$SITE" &&
		on_env <<<'python -c "import pkg"'
}
kinds='stat -fc %T $SITE/{pkg/data,pkg/large.so,rare/x,rare/deep/1} |
	sed "/overlayfs/!s/.*/real/" | xargs'
kinds_are() { on_env "${@:2}" <<<"SITE=$SITE; $kinds >fs" && file_is fs "$1"; }

test_expect_success 'a later job gets copies of only the parts that were used, on any node' '
	new_known_environment && kinds_are "overlayfs real real real" -w n2 &&
	has_line "have not used are read-only" "$OUT" &&
	find "$CLUSTER/scr/n2/.stagehand/cache" -type f -size +0 >../cached &&
	has_line "/pkg/data$" ../cached && has_no_line "/large.so$" ../cached
'

test_expect_success 'a part that a job comes to use is read as it is now, and copied for the next' '
	new_known_environment && write_file "$SITE/rare/x" <<<newer &&
	on_env <<<"cat $SITE/rare/x >seen; cat $SITE/pkg/large.so >/dev/null" && file_is seen newer &&
	kinds_are "overlayfs overlayfs overlayfs overlayfs" &&
	kinds_are "overlayfs overlayfs overlayfs real"
'

test_expect_success 'an import that opens only bytecode counts as use of the package' '
	new_known_environment && on_env <<<"python -c \"import rare\"" &&
	kinds_are "overlayfs real overlayfs overlayfs"
'

test_expect_success 'a damaged record of the unused parts of an environment costs only time' '
	new_known_environment &&
	hint=$(grep -l "prefix=$ENV;" "$SANDBOX"/home/alice/.stagehand/environments/*) &&
	sed -i "s,$,;unused=../x;unused=/etc;unused=;unused=gone," "$hint" &&
	kinds_are "overlayfs real real real" &&
	truncate -s 30 "$hint" &&
	kinds_are "overlayfs overlayfs overlayfs overlayfs"
'

test_expect_success 'an unannounced new package arrives in an environment with read-only parts' '
	new_known_environment &&
	on_env <<<"cd $SITE; mkdir new; echo 3 >new/f; echo 4 >$ENV/bin/tool" &&
	job_ended COMPLETED 0:0 && has_line "have not used are read-only" "$OUT" &&
	file_is "$SITE/new/f" 3 && file_is "$ENV/bin/tool" 4
'

test_expect_success 'an upgrade that meets a read-only part fails cleanly, and works on a rerun' '
	new_known_environment && as_user cp -a ../env ../before &&
	upgrade="cd $SITE; find pkg rare -delete || true; echo 3 >new.py" &&
	on_env <<<"$upgrade" && job_ended FAILED 74:0 &&
	has_line "error: .*is left as it was.* run the job again" "$OUT" &&
	same_tree ../before ../env && file_is "environment-env.$JOB.n1/${SITE#"$ENV"/}/new.py" 3 &&
	on_env <<<"$upgrade" && job_ended COMPLETED 0:0 && files_are "$SITE" new.py other.txt
'

test_expect_success 'half a new package stays out of an environment with read-only parts' '
	new_known_environment &&
	on_env <<-EOF &&
		cd $SITE; mkdir new new-1.dist-info; touch new/f new-1.dist-info/METADATA
		touch rare/z || true
	EOF
	job_ended FAILED 74:0 && test ! -e "$SITE/new" &&
	kinds_are "overlayfs overlayfs overlayfs overlayfs"
'

test_expect_success 'data that holds an environment is not staged if the script installs packages' '
	new_environment ../project/env &&
	run_script --stage-data=../project \
		<<<"source $ENV/bin/activate; python -m pip install x; true" &&
	has_line "data .*/project is not staged: the job installs" "$OUT"
'

test_expect_success 'a script that installs packages uses the real environment, even in a copy' '
	new_environment .venv &&
	on_env --stage <<-EOF &&
		python -m pip install x || true; touch $SITE/new
		grep -c " $ENV " /proc/self/mountinfo >mounts
	EOF
	has_line "not staged: the job installs" "$OUT" &&
	has_line "used where they are: .venv/" "$OUT" && file_is mounts 1 && test -f "$SITE/new"
'

test_expect_success "the site's environment is staged below stage.shared, and is read-only" '
	new_environment "$SANDBOX/home/alice/site/env" &&
	mkdir "$SANDBOX/apps" && mv "$ENV" "$SANDBOX/apps" && ENV=$SANDBOX/apps/env &&
	chown -R root: "$ENV" && add_config "stage: {shared: [$SANDBOX/apps]}" &&
	run_script --stage-env <<<"$ENV/bin/python -c \"import pkg\" && ! touch $ENV/new" &&
	job_ended COMPLETED 0:0 && was_staged && has_no_line returned "$OUT"
'

test_expect_success 'stagehand run stages an environment' '
	own_var_tmp && new_environment &&
	as_user stagehand run --stage-env -- \
		"$ENV/bin/python" -c "import os; os.system(\"stat -fc %T $SITE >$SITE/fs\")" &&
	file_is "$SITE/fs" overlayfs
'

test_expect_success 'no scratch is left' 'scratch_is_removed'
test_expect_success 'no node is drained' 'no_node_is_drained'

test_done
