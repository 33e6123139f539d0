-- The default time, and the longest.
local limits = require("limits")
local time_limit = require("time_limit")

---@type Rule
local rule = { name = "time", defaults = { action = "reject" }, reads_time = true }

---@param job Request
---@param settings table
---@param partition Partition
---@param name string
---@return Finding?
function rule.check(job, settings, partition, name)
  if settings.action == "off" then
    return nil
  end
  if settings.default and not job.time and not job.is_update then
    local _, longest = limits.times(job, partition, name)
    local minutes = math.min(math.max(settings.default, job.least_time or 0), settings.max or math.huge, longest)
    local action = settings.action == "warn" and "warn" or "fix"
    return time_limit.finding("default", "this job names no time", minutes, action, job)
  end
  return time_limit.check(job, settings, "max", "a job", name, partition)
end

---@param settings table
---@return table<string, string>
function rule.review(settings)
  local too_long = settings.default and settings.max and settings.default > settings.max
  return { default = too_long and "it is longer than time.max, so jobs get that instead" or nil }
end

return rule
