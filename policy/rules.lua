-- The built-in rules, in the order in which they judge a job.

---A rule only looks: the engine acts on what it finds.
---@class Rule
---@field name string its key under policy:; rules with one key share their settings
---@field defaults table
---@field needs string? the setting without which it has nothing to check
---@field reads_time boolean? the job's time limit; no other rule is asked again when only that has changed
---@field is_a_service boolean? it does what the job itself asks for, so nobody is exempt, and it has no mode
---@field check fun(job: Request, settings: table, partition: Partition, name: string): Finding?
---@field review? fun(settings: table, exists: fun(partition: string): boolean): table<string, string>
---  what the admin should hear about its settings at install time, by key

---@class Finding
---@field action "fix"|"warn"|"reject" "fix" only warns if there is no fix
---@field key string? the setting that the job breaks
---@field problem string the limit, and what was asked for
---@field remedy string? what to type instead
---@field asked string? for the log
---@field excess number[]? an update that raises one of these makes it worse
---@field fix Fix?
---@field route string? a partition to try instead of rejecting
---@field code number Slurm's error number; not every release gives Lua the names
---@field rule Rule? judge.lua fills in these four
---@field partition string?
---@field setting string? the rule and its key
---@field advice string? the whole message
---@field hindrance string? why routes.lua could not send the job on
---@field refusal_there Finding?

---@class Fix
---@field partition string? to move the job to
---@field field string? of the Request, with a writer in changes.lua; a move and a site's fix have none
---@field value any where partitions disagree, the lowest number wins, or else the first value
---@field adds boolean? the value joins a comma-separated list, from each partition
---@field also table<string, any>? other fields, and their values
---@field is_memory boolean? a job has only one of the three fields for that
---@field is_final boolean? it settles its rule, and no other rule can mind
---@field told string?

---@type Rule[]
return {
  (require("rules.gpu_partition")),
  (require("rules.accounts")),
  (require("rules.gpu_required")),
  (require("rules.gpu_maximum")),
  (require("rules.gpu_cpus")),
  (require("rules.placement")),
  (require("rules.memory_request")),
  (require("rules.memory_maximum")),
  (require("rules.time")),
  (require("rules.interactive")),
  (require("rules.scratch")),
  (require("rules.plugin_nodes")),
  (require("rules.array")),
  (require("rules.preemptible")),
  (require("rules.nodelist")),
}
