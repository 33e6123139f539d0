#!/bin/bash
test_description='A site says its own rules in Lua, and they get all that the built-in ones get'
. "$(dirname "$0")/sharness.d/setup.bash"

echo 'function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit' \
	>"$CLUSTER/job_submit.lua"
cluster_start AccountingStorageType=accounting_storage/slurmdbd AccountingStorageTRES=gres/gpu \
	'NodeName=n1 Gres=gpu:v100:2 RealMemory=512000' \
	'NodeName=n2 Gres=gpu:a100:2 Features=Ampere,ready Weight=5' \
	'PartitionName=main Nodes=ALL Default=YES' 'PartitionName=other Nodes=ALL' \
	'PartitionName=gpu Nodes=n2' 'PartitionName=bigmem Nodes=ALL' 'PartitionName=long Nodes=ALL'
: >"$CLUSTER/job_submit.lua"
stagehand policy install >/dev/null

refused() { job_is_refused "$1" "${@:2}" --wrap true; }
hold() { submit --hold --mem=1G --wrap true "$@" 2>said; }
# rules <LUA: installs it.
rules() { cat >"$CLUSTER/more.lua" && try_policy "{rules: [$CLUSTER/more.lua]}"; }
example() { try_policy "{rules: [$SOURCE_DIR/etc/rules/$1.lua]}"; }

cat >"$CLUSTER/rules.lua" <<'EOF'
rule("other-is-for-gpus", function(job)
  if job.partition == "other" and job.gpus == 0 then
    return reject("see https://example.invalid/queues")
  end
end)
rule("long-gpu-jobs", function(job)
  if job.partition == "main" and job.gpus > 0 and job.minutes and job.minutes > 60 then
    return fix({ partition = "other" }, "long GPU jobs run in other")
  end
end)
EOF

test_expect_success 'a rule of the site refuses in its own words, however GPUs are asked for' '
	try_policy "{rules: [$CLUSTER/rules.lua]}" &&
	job_is_refused example.invalid/queues -p other --wrap true &&
	accepted -p other --gpus=1 &&
	accepted -p other --gres=gpu:a100:1 &&
	accepted -p other -n1 --gpus-per-task=1
'

test_expect_success 'a rule of the site routes a job, and the report counts it' '
	try_policy "{rules: [$CLUSTER/rules.lua]}" &&
	submit --hold --gpus=1 -t 2:00:00 --wrap true &&
	same "$(job_field Partition)" other &&
	stagehand policy report >out &&
	has_line "^long-gpu-jobs +fix " out
'

test_expect_success 'in warn mode, a rule of the site only warns' '
	try_policy "{mode: warn, rules: [$CLUSTER/rules.lua]}" &&
	accepted -p other 2>said &&
	has_line "warning: other-is-for-gpus: .*will be rejected" said
'

test_expect_success 'a rule of the site takes part in a replay, also in warn mode' '
	new_workdir &&
	run_job -p other --wrap true &&
	wait_until is_recorded &&
	try_policy "{mode: warn, rules: [$CLUSTER/rules.lua]}" &&
	stagehand policy replay >out &&
	has_line "^other-is-for-gpus " out
'

test_expect_success 'a rule with a misspelt field is refused at install' '
	echo "rule(\"x\", function(job) if job.gpu_cuont then return reject(\"no\") end end)" \
		>"$CLUSTER/typo.lua" &&
	try_policy "{rules: [$CLUSTER/rules.lua]}" &&
	default_config &&
	add_config "policy: {rules: [$CLUSTER/typo.lua]}" &&
	test_must_fail stagehand policy install 2>said &&
	has_line gpu_cuont said
'

test_expect_success 'install refuses a syntax error with file and line, and the old rules stay' '
	try_policy "{rules: [$CLUSTER/rules.lua]}" &&
	printf "\nrule(\"x\", function(job)\n  if then end)" >bad.lua &&
	default_config &&
	add_config "policy: {rules: [$PWD/bad.lua]}" &&
	test_must_fail stagehand policy install 2>said &&
	has_line "bad.lua:3: " said &&
	refused example.invalid -p other
'

test_expect_success 'a file of rules that was saved on Windows reads like a clean one' '
	{ printf "\xef\xbb\xbf" && sed "s/\$/\r/" "$CLUSTER/rules.lua"; } >windows.lua &&
	rules <windows.lua &&
	refused example.invalid -p other
'

test_expect_success 'a rule sees the job as it was asked for' '
	rules <<-\EOF && sacctmgr -i add account Optics && sacctmgr -i add user alice account=optics &&
		rule("show", function(job)
		  return warn(table.concat({ job.user, tostring(job.groups.lab), job.account or "",
		    job.qos or "", job.partition, job.name, job.work_dir, job.nodes, job.cpus, job.gpus,
		    job.gpu_type or "", job.memory_per_node, job.minutes or "", job.array_size,
		    tostring(job.interactive), tostring(job.exclusive), tostring(job.names_nodes) }, "|"))
		end)
	EOF
	request="-A Optics -J a%sb -N2 -n4 -c3 --gres=gpu:1 --mem-per-cpu=1G -t 90 -a 1-7" &&
	wait_until eval "accepted $request 2>said && grep optics said" &&
	seen="alice|true|optics|normal|main|a%sb|$PWD|2|12|2||6144|90|7|false|false|false" &&
	has_line "show: ${seen//|/[|]}\$" said &&
	srun -p other -w n2 --exclusive --gpus=a100:1 --mem=2G true 2>said &&
	seen="|other|true|$PWD|1|1|1|a100|2048||0|true|true|true" &&
	has_line "${seen//|/[|]}\$" said
'

test_expect_success 'a rule of the site holds for scontrol update, except for root' '
	try_policy "{rules: [$CLUSTER/rules.lua]}" &&
	hold &&
	test_must_fail update_job Partition=other &&
	update_job JobName=renamed &&
	TEST_USER=root update_job Partition=other
'

test_expect_success 'a rule that loops or fails on one job is skipped for it, and the rest hold' '
	rules <<-\EOF &&
		rule("loops", function(job) while job.name == "loop" do end end)
		rule("grows", function(job) local s = "x" while job.name == "grow" do s = s .. s end end)
		rule("fails", function(job) if job.name == "fail" then error("oops") end end)
		rule("holds", function(job) if job.cpus > 1 then return reject("one CPU") end end)
	EOF
	for name in loop grow fail; do
		accepted -J $name &&
		refused "one CPU" -J $name -c2 || return 1
	done &&
	has_line "rule loops was skipped: .*more.lua:1: it ran for too long" \
		"$CLUSTER/log/slurmctld.log" &&
	stagehand policy report >said &&
	same "$(grep -cE "^(loops|grows|fails) +skip +2 " said)" 3
'

test_expect_success 'doctor and the next install both say when a file of rules has changed' '
	rules <"$CLUSTER/rules.lua" &&
	echo "-- more" >>"$CLUSTER/more.lua" &&
	{ stagehand doctor >said || :; } &&
	has_line "older than policy.rules" said &&
	stagehand policy install >said &&
	has_line "changed policy.rules: .*more.lua" said
'

test_expect_success 'forbid-an-option.lua refuses --mem=0, --exclusive and -w' '
	example forbid-an-option &&
	accepted --mem=1G &&
	refused "mem=0 takes all" --mem=0 &&
	refused "exclusive is not allowed" --exclusive &&
	refused "w is not allowed" -w n1
'

test_expect_success 'forbid-an-option.lua spares the group that it names' '
	new_workdir &&
	sed s/hpc-staff/lab/ "$SOURCE_DIR/etc/rules/forbid-an-option.lua" >ours.lua &&
	rules <ours.lua &&
	accepted -w n1
'

test_expect_success 'require-an-account.lua refuses a job in bigmem that names no account' '
	example require-an-account &&
	accepted &&
	refused "add --account" -p bigmem &&
	accepted -p bigmem -A optics
'

test_expect_success 'replay takes no word of --wrap for an option, and is unsure of a script' '
	try_policy {} &&
	run_job -J wrapped --wrap "echo a b | wc -w" &&
	run_script <<<"#SBATCH -p bigmem" &&
	wait_until is_recorded &&
	default_config &&
	dir=$SOURCE_DIR/etc/rules &&
	add_config "policy: {rules: [$dir/forbid-an-option.lua, $dir/require-an-account.lua]}" &&
	stagehand policy replay >said &&
	has_line "^name-the-account +unsure +1 " said &&
	has_line "^no-whole-nodes +reject +1 " said # an earlier case ran srun --exclusive
'

test_expect_success 'minimum.lua refuses a job in bigmem that asks for less than 256G' '
	example minimum &&
	refused "256G or more" -p bigmem --mem-per-cpu=1G -c8 &&
	hold -p bigmem --mem=256G
'

test_expect_success 'minimum.lua advises against an array of very short tasks' '
	example minimum &&
	hold -a 1-200 -t 2 &&
	has_line "200 very short tasks" said
'

test_expect_success 'routing.lua chooses a partition by account, GPU type and time' '
	example routing &&
	hold -A genomics &&
	same "$(job_field Partition)" bigmem &&
	hold --gpus=a100:1 &&
	same "$(job_field Partition)" gpu &&
	hold -t 2-0 &&
	same "$(job_field Partition)" long &&
	hold -t 2-0 -p main &&
	same "$(job_field Partition)" main
'

test_expect_success 'a rule does not route a job to a partition that could not run it' '
	example routing &&
	run_job -N2 --gres=gpu:1 -A genomics --wrap true &&
	same "$(job_field Partition)" bigmem &&
	scontrol update PartitionName=bigmem Nodes=n2 MaxNodes=1 &&
	test_when_finished "scontrol update PartitionName=bigmem Nodes=n1,n2 MaxNodes=UNLIMITED" &&
	run_job -N2 --gres=gpu:1 -A genomics --wrap true 2>said &&
	job_ended COMPLETED &&
	same "$(job_field Partition)" main &&
	has_line "not sent to partition bigmem: .*number of nodes" said
'

test_expect_success 'working-directory.lua refuses a job in /archive' '
	example working-directory &&
	refused "do not mount /archive" -D /archive/x &&
	accepted -D /archives
'

test_expect_success 'working-directory.lua advises against a notebook in /home' '
	example working-directory &&
	hold -D /home/alice -J jupyter-lab &&
	has_line "slow for notebooks" said
'

test_done
