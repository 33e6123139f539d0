-- Holds arrays that are already queued against the array rule.
local array_rule = require("rules.array")
local engine = require("engine")
local plan = require("plan")
local request = require("request")
local saved = require("saved")
local text = require("text")

local audit = {}

-- It is too late to refuse a queued array, so "reject" throttles it too.
---@type Rule
local RULE = {
  name = array_rule.name,
  defaults = array_rule.defaults,
  check = function(...)
    local finding = array_rule.check(...)
    if finding and finding.action == "reject" then
      finding.action = "fix"
    end
    return finding
  end,
}

---@class QueuedArray
---@field id string
---@field job_desc table the fields that a submission would have

---@param site Site
---@param arrays QueuedArray[]
---@return string[] "ID LIMIT" for each array that is over its limit
function audit.excess(site, arrays)
  local policy, found = engine.prepare(site, { RULE }), {}
  for _, array in ipairs(arrays) do
    local job = request.of_submission(array.job_desc, {})
    local environment = saved.environment(site, tonumber(array.id))
    local sent = "STAGEHAND_PLAN=" .. (environment.SLURM_STAGEHAND_PLAN or "")
    job.plan = plan.from_plugin({ sent }) or plan.from_environment(environment)
    local decision = engine.decide(policy, job)
    if decision.changed.throttle then
      found[#found + 1] = array.id .. " " .. text.number(decision.job.throttle)
    end
  end
  return found
end

return audit
