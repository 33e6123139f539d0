-- Advice: a long job that can be preempted should save checkpoints.
local limits = require("limits")
local text = require("text")

local INVALID_TIME = 2051

---@type Rule
local rule =
  { name = "preemptible", defaults = { action = "warn", longer_than = 120 }, needs = "applies", reads_time = true }

---@param job Request
---@param settings table
---@param partition Partition
---@param name string
---@return Finding?
function rule.check(job, settings, partition, name)
  if settings.action == "off" or job.is_update or not job.is_batch then
    return nil
  end
  local minutes = job.time or math.min(limits.times(job, partition, name))
  if minutes <= (settings.longer_than or math.huge) or job.plan["stage-checkpoint"] then
    return nil
  end
  return {
    action = settings.action,
    problem = ("a job in %s can be preempted, so one over %s needs checkpoints, and this one (%s) has none"):format(
      text.excerpt(name),
      text.time(settings.longer_than),
      text.time(minutes)
    ),
    remedy = "add --stage-checkpoint=GLOB, naming the files in its scratch that it restarts from",
    asked = "--time=" .. text.time(minutes),
    code = INVALID_TIME,
  }
end

return rule
