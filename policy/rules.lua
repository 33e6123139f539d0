-- The rules, in the order in which they judge a job.

---A rule only looks: the engine acts on what it finds.
---@class Rule
---@field name string its key under policy:; rules with one key share their settings
---@field defaults table
---@field needs string? the setting without which it has nothing to check
---@field is_a_service boolean? it does what the job itself asks for, so nobody is exempt
---@field check fun(job: Request, settings: table, partition: Partition, name: string): Finding?
---@field review? fun(settings: table, exists: fun(partition: string): boolean): table<string, string>
---  what the admin should hear about its settings at install time, by key

---@class Finding
---@field action "fix"|"warn"|"reject" "fix" only warns if there is no fix
---@field key string? the setting that the job breaks
---@field problem string the limit, and what was asked for
---@field remedy string what to type instead
---@field asked string? for the log
---@field excess number? how far the job is over the limit, to compare with itself
---@field fix Fix?
---@field route string? a partition to try instead of rejecting
---@field code number Slurm's error number; not every release gives Lua the names

---@class Fix
---@field field string of the Request, with a writer in request.lua
---@field value any where partitions disagree, the lowest number wins, or else the first value
---@field adds boolean? the value joins a comma-separated list, from each partition
---@field also table<string, any>? other fields, and their values
---@field is_memory boolean? a job has only one of the three fields for that
---@field is_final boolean? it settles its rule, and no other rule can mind
---@field told string

---@type Rule[]
return {
  (require("rules.gpu_partition")),
  (require("rules.accounts")),
  (require("rules.gpu_required")),
  (require("rules.gpu_maximum")),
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
