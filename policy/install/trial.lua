-- Loads a finished job_submit.lua outside slurmctld, against a stand-in for what Slurm provides.
local trial = {}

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
