-- Tries a site's rules and a finished job_submit.lua outside slurmctld, against a stand-in for what Slurm provides.
local accounting = require("accounting")
local partitions = require("partitions")
local proofread = require("install.proofread")
local request = require("request")
local site_rules = require("site.rules")

local trial = {}

-- Each adds to a job that asks for nothing.
local SAMPLES = {
  ["asks for nothing, and so has no minutes"] = {},
  ["comes from srun"] = { script = false, time_limit = 30 },
  ["asks for a GPU, and has no minutes or gpu_type"] = { tres_per_node = "gres/gpu:1" },
  ["asks for a GPU of a type"] = { tres_per_job = "gres/gpu:a100:1", time_limit = 600, min_mem_per_node = 4096 },
  ["is an array"] = { array_inx = "1-100", time_limit = 10, min_mem_per_cpu = 1024 },
  ["takes whole nodes"] = { shared = 0, min_nodes = 2, req_nodes = "a,b", min_mem_per_node = 0, time_limit = 10080 },
}

---@param faults string[] takes what the policy logs as an error
---@return table
local function stand_in(faults)
  local provided = { SUCCESS = 0, jobs = {}, reservations = {} }
  function provided.log_error(_, message)
    faults[#faults + 1] = tostring(message):match("^stagehand: (.*)")
  end
  -- A site's script may use any of Slurm's constants and log functions as it loads.
  return setmetatable(provided, {
    __index = function(_, name)
      return name:find("^%u") and -1 or function() end
    end,
  })
end

---@param site Site
---@param rules Rule[]
local function try_samples(site, rules)
  local known, all = site.accounting or accounting.NONE, partitions.index(site)
  local names, titles = {}, {}
  for name in pairs(all) do
    names[#names + 1] = name
  end
  for title in pairs(SAMPLES) do
    titles[#titles + 1] = title
  end
  table.sort(names)
  table.sort(titles)
  for _, name in ipairs(names[1] and names or { "" }) do
    for _, title in ipairs(titles) do
      local fields = { user_name = "someone", user_id = 65534, script = "#!/bin/sh", name = "job", work_dir = "/home" }
      fields.partition, fields.group_id, fields.default_account = name, 0, known.needs_association and "lab" or nil
      for field, value in pairs(SAMPLES[title]) do
        fields[field] = value
      end
      local job = request.of_submission(fields, {})
      accounting.place(known, job, name)
      for _, rule in ipairs(rules) do
        local ran, fault = pcall(rule.place and rule.check or tostring, job, {}, all[name], name)
        if not ran then
          local lacks = (job.account and "" or "; it has no account") .. (job.qos and "" or " or qos")
          error(("%s (with a job in partition %s that %s%s)"):format(fault, name, title, lacks), 0)
        end
      end
    end
  end
end

---Raises an error if a file of the site's rules does not load, has a slip, or fails on an ordinary job.
---@param site Site
---@param built_in Rule[]
---@return Rule[] all
---@return Mention[]
function trial.rules(site, built_in)
  slurm = stand_in({})
  local mentions, rules, faults = {}, site_rules.beside(built_in, site)
  for _, file in ipairs(site.rule_files or {}) do
    faults[1] = faults[1] or proofread.file(file, mentions)
  end
  if faults[1] then
    error(faults[1], 0)
  end
  try_samples(site, rules)
  return rules, mentions
end

---Raises an error if slurmctld would not load the whole script.
---@param script string
function trial.load(script)
  local faults = {}
  slurm = stand_in(faults)
  assert((loadstring or load)(script, "@job_submit.lua"))()
  if faults[1] then
    error((faults[1]:gsub("^site_script was skipped", "site_script")), 0)
  end
  assert(slurm_job_submit and slurm_job_modify, "the hooks are not defined")
end

return trial
