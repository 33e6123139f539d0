-- The default time, and the longest.
local time_limit = require("time_limit")

---@type Rule
local rule = { name = "time", defaults = { action = "reject" } }

---@param job Request
---@param settings table
---@param _ Partition
---@param name string
---@return Finding?
function rule.check(job, settings, _, name)
  if settings.action == "off" then
    return nil
  end
  if settings.default and not job.time and not job.is_update then
    -- Slurm would never start a job with more than the partition's MaxTime.
    local minutes = math.min(settings.default, settings.max or math.huge, (select(2, job.slurm_times(name))))
    local action = settings.action == "warn" and "warn" or "fix"
    return time_limit.finding("default", "this job names no time", minutes, action)
  end
  return time_limit.check(job, settings, "max", "a job", name)
end

---@param settings table
---@return table<string, string>
function rule.review(settings)
  local too_long = settings.default and settings.max and settings.default > settings.max
  return { default = too_long and "it is longer than time.max, so jobs get that instead" or nil }
end

return rule
