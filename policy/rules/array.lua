-- How many tasks of one array may run at once.
local layout = require("layout")
local plan = require("plan")
local text = require("text")

local INVALID_ARRAY = 2081

---@type Rule
local rule = {
  name = "array",
  defaults = { action = "fix", max_running_gpu = 20, max_running_staging = 20 },
}

local LIMITS = {
  { key = "max_running_gpu", noun = "a GPU array", applies = layout.uses_gpu },
  {
    key = "max_running_staging",
    noun = "an array that copies files",
    applies = function(job)
      return plan.copies(job.plan)
    end,
  },
  {
    key = "max_running",
    noun = "an array",
    applies = function()
      return true
    end,
  },
}

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  if not job.indices or settings.action == "off" then
    return nil
  end
  local most, broken = math.min(job.array_tasks, job.throttle or math.huge), nil
  for _, limit in ipairs(LIMITS) do
    local value = settings[limit.key]
    if value and value < most and limit.applies(job, partition) then
      most, broken = value, limit
    end
  end
  if not broken then
    return nil
  end
  local throttle = "%" .. text.number(most)
  return {
    action = settings.action,
    key = broken.key,
    problem = ("%s may run %s at once, and this one has %s"):format(
      broken.noun,
      most == 1 and "1 task" or text.number(most) .. " tasks",
      job.throttle and "%" .. text.number(job.throttle) or "no throttle"
    ),
    remedy = "use --array=" .. text.excerpt(job.indices) .. throttle,
    asked = job.throttle and "%" .. text.number(job.throttle) or "no throttle",
    fix = { field = "throttle", value = most, is_final = true, told = "throttled to " .. throttle },
    code = INVALID_ARRAY,
  }
end

return rule
