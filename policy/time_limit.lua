-- A longest time, as the rules for all jobs and for interactive ones both enforce it.
local limits = require("limits")
local text = require("text")

local time_limit = {}

local INVALID_TIME = 2051

---@param key string
---@param problem string
---@param minutes number
---@param action string
---@param job Request
---@return Finding
function time_limit.finding(key, problem, minutes, action, job)
  local otherwise = key == "default" and ", or the time that it needs" or " or less"
  return {
    action = action,
    key = key,
    problem = problem,
    remedy = "use --time=" .. text.time(minutes) .. otherwise,
    fix = { field = "time", value = minutes, told = "given a time limit of " .. text.time(minutes) },
    asked = job.time and "--time=" .. text.time(job.time) or "no time",
    excess = { job.time },
    code = INVALID_TIME,
  }
end

---A job that names no time is given the longest, unless Slurm's own default is within it.
---@param job Request
---@param settings table
---@param key string the setting that holds the limit
---@param noun string
---@param partition_name string
---@param partition Partition
---@return Finding?
function time_limit.check(job, settings, key, noun, partition_name, partition)
  local most = settings[key]
  if not most or (job.time or limits.times(job, partition, partition_name)) <= most then
    return nil
  end
  local asked = job.time and "asks for " .. text.time(job.time) or "names no time"
  local problem = ("the longest time for %s is %s, and this one %s"):format(noun, text.time(most), asked)
  local action = (job.time or settings.action == "warn") and settings.action or "fix"
  local _, longest = limits.times(job, partition, partition_name)
  return time_limit.finding(key, problem, math.min(most, longest), action, job)
end

return time_limit
