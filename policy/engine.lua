-- Decides about a job, and says why. Changes nothing in Slurm.
local accounting = require("accounting")
local partitions = require("partitions")
local routes = require("routes")
local scopes = require("scopes")
local text = require("text")

local engine = {}

---@class Policy
---@field rules_for fun(job: Request, partition: string, includes_trials: boolean): BoundRule[]
---@field accounting Accounting
---@field groups Groups?
---@field partitions table<string, Partition>

---@class Decision
---@field code number? set if the job is rejected
---@field job Request as it is to be
---@field changed table<string, true> the fields of the request that have a new value
---@field events Event[]
---@field faults table<string, string> the error of each rule that failed, and was skipped

---One warning, fix or refusal.
---@class Event
---@field action string such as "fix", or "would-fix"
---@field finding Finding
---@field given string
---@field message string for the user

---@param site Site
---@param rules Rule[]
---@return Policy
function engine.prepare(site, rules)
  return {
    rules_for = scopes.index(site, rules),
    partitions = partitions.index(site),
    accounting = site.accounting or accounting.NONE,
    groups = site.groups,
  }
end

---@param events Event[]
---@param message string
---@return boolean
local function is_told(events, message)
  for index = 1, #events do
    if events[index].message == message then
      return true
    end
  end
  return false
end

---@param events Event[]
---@param action string
---@param finding Finding
---@param given string
---@param message string
local function record(events, action, finding, given, message)
  if not is_told(events, message) then
    events[#events + 1] = { action = action, finding = finding, given = given, message = message }
  end
end

---@param job Request
---@param refusals Finding[]
---@param remedy string? what else would do
---@return Decision
local function rejection(job, refusals, remedy)
  local events = {}
  for _, refusal in ipairs(refusals) do
    local place = refusal.partition ~= "" and " in partition " .. text.excerpt(refusal.partition) or ""
    local message = "rejected" .. place .. ": " .. refusal.advice .. (remedy or refusal.hindrance or "")
    record(events, "reject", refusal, "rejected", message)
  end
  return { code = refusals[1].code, job = job, changed = {}, events = events }
end

---@param pass Pass
---@param job Request
---@return Decision
local function decide(pass, job)
  local outcome, left = routes.choose(pass, job)
  if not outcome then
    return rejection(job, left)
  end
  for index = 1, #outcome.left do
    left[#left + 1] = outcome.left[index]
  end
  local events, list = {}, left[1] and text.excerpt(table.concat(outcome.names, ","))
  if list and job.before then
    return rejection(job, left, ", or Partition=" .. list)
  elseif list then
    outcome.job = setmetatable({ partitions = outcome.names }, { __index = outcome.job })
    outcome.changed.partitions = true
  end
  for _, finding in ipairs(left) do
    local more = finding.fix and finding.fix.partition and finding.fix.told
    local given, from = "sent to partition " .. list, ", not " .. text.excerpt(finding.partition)
    more = more and ", and " .. more or ""
    local message = given .. from .. more .. ": " .. finding.advice .. (finding.remedy and " to run there" or "")
    record(events, "fix", finding, given .. more, message)
  end
  for _, finding in ipairs(outcome.applied) do
    record(events, "fix", finding, finding.fix.told, finding.fix.told .. ": " .. finding.advice)
  end
  for _, finding in ipairs(outcome.warnings) do
    record(events, "warn", finding, "unchanged", "warning: " .. finding.advice .. (finding.hindrance or ""))
  end
  return { job = outcome.job, changed = outcome.changed, events = events }
end

---The decision with all rules enforced is the prediction for those in warn mode. If one of them has had
---a part in it, the job gets the decision of the others, and hears of the difference.
---@param policy Policy
---@param job Request
---@param enforces_all boolean? whatever a rule's mode
---@return Decision
function engine.decide(policy, job, enforces_all)
  local pass = { policy = policy, includes_trials = true, faults = {}, next = 1 }
  local decision = decide(pass, job)
  if pass.has_tried and not enforces_all then
    local predicted = decision.events
    pass.includes_trials = false
    decision = decide(pass, job)
    for _, event in ipairs(decision.code and {} or predicted) do
      if event.action == "warn" then
        record(decision.events, "warn", event.finding, event.given, event.message)
      elseif not is_told(decision.events, event.message) then
        local later = " (once the site enforces this, such a job will be " .. event.given .. ")"
        local message = "warning: " .. event.finding.advice .. later
        record(decision.events, "would-" .. event.action, event.finding, event.given, message)
      end
    end
  end
  decision.faults = pass.faults
  return decision
end

return engine
