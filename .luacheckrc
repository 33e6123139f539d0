-- Only what Lua 5.1 to 5.4 have in common, since slurmctld may embed any of them.
std = "min"
max_line_length = 120
include_files = { "policy/**/*.lua", "t/policy/*.lua", "etc/rules/*.lua", "t/dev/*.lua" }
read_globals = { "slurm" }

local hooks = { "slurm_job_submit", "slurm_job_modify" }

files["policy/hooks.lua"] = { globals = hooks, read_globals = { "loadstring" } }
files["policy/install/trial.lua"] = {
  globals = { "slurm" },
  read_globals = { "loadstring", hooks[1], hooks[2] },
}
files["policy/site/rules.lua"] = { read_globals = { "loadstring", "setfenv" } }
files["etc/rules"] = { read_globals = { "rule", "warn", "reject", "fix", "size" } }
files["t/policy"] = { std = "+busted", max_line_length = 100 }
files["t/dev"] = { std = "lua53", read_globals = { "pandoc" }, max_line_length = 100 }
