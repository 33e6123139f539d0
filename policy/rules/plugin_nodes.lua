-- A node without the plugin would run a staged job unstaged, so such a job needs the feature of those
-- that have it.
local plan = require("plan")
local request = require("request")

local INVALID_FEATURE = 2029

---@type Rule
local rule = { name = "scratch", defaults = {}, needs = "feature", is_a_service = true }

---@param constraint string?
---@param feature string
---@return string
local function with(constraint, feature)
  if not constraint or ("&" .. constraint):sub(-#feature - 1) == "&" .. feature and not constraint:find("^[^(]*|") then
    return constraint or feature
  end
  if constraint:find("^%[[^()&]*%]$") then
    return (constraint:gsub("[^%[%]|]+", function(choice)
      return "(" .. choice .. "&" .. feature .. ")"
    end))
  end
  -- Slurm reads from left to right, and allows no parentheses within parentheses.
  return (constraint:find("^[^(]*|[^(]*$") and "(" .. constraint .. ")" or constraint) .. "&" .. feature
end

---@param job Request
---@param settings table
---@return Finding?
function rule.check(job, settings)
  if job.features or not plan.stages(job.plan) then
    return nil
  end
  local feature, constraint, preferred = settings.feature, request.asked(job, "features"), request.asked(job, "prefer")
  local finding = {
    action = "fix",
    key = "feature",
    asked = "--constraint=" .. (constraint or ""),
    problem = "only some nodes can stage files",
    remedy = job.is_update and "use Features=" .. with(constraint, feature) or "use --constraint=" .. feature,
    code = INVALID_FEATURE,
  }
  local typed = constraint or ""
  if typed:find("*", 1, true) or (typed:find("[", 1, true) and typed:find("[(&]")) then
    finding.action, finding.remedy =
      "reject", "leave out the counts and brackets in --constraint, since Slurm cannot combine them with that"
  elseif with(constraint, feature) == constraint and (preferred or constraint) == constraint then
    return nil
  end
  -- Slurm refuses a preference that no node meets, and runs a job by its preference alone if it can.
  local also = { prefer = preferred and with(constraint, feature) }
  finding.fix =
    { field = "features", value = with(constraint, feature), also = also, told = "kept to nodes with " .. feature }
  return finding
end

return rule
