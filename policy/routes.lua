-- Chooses a job's partitions: those that it names and that accept it, and those that the rules send it to.
local fixes = require("fixes")
local limits = require("limits")
local text = require("text")

local routes = {}

local NOTHING = {}
local UNNAMED = { "" } -- for a cluster with no default partition

---@param list Finding[]
---@param more Finding[]
---@return Finding[] a new list
local function joined(list, more)
  local all = {}
  for _, part in ipairs({ list, more }) do
    for _, finding in ipairs(part) do
      all[#all + 1] = finding
    end
  end
  return all
end

---@param pass Pass
---@param outcome Outcome
---@return string?
local function obstacle(pass, outcome)
  return limits.obstacle(outcome.job, pass.policy.partitions[outcome.names[1]], outcome.names[1])
end

local follow

---Tries to send the job on. If that fails, the finding says why.
---@param pass Pass
---@param job Request as it was submitted
---@param finding Finding
---@param target string
---@param left Finding[]
---@return Outcome?
local function send(pass, job, finding, target, left)
  left = joined(left, { finding })
  local reason = not job.part_list[target] and "it is not open to you"
  for _, earlier in ipairs(left) do
    reason = earlier.partition == target and "the rules have sent it away from there" or reason
  end
  if not reason then
    local there = follow(pass, job, { target }, left)
    local refusal = there.refusal
    there = refusal and refusal.route and send(pass, job, refusal, refusal.route, there.left) or there
    reason = there.refusal and there.refusal.advice or obstacle(pass, there)
    if not reason then
      return there
    end
    finding.refusal_there = there.refusal
  end
  finding.hindrance = (" (not sent to partition %s: %s)"):format(text.excerpt(target), reason)
  return nil
end

---Where a job ends up that asks for one partition. If it cannot be moved as a rule wants, it stays,
---unless it could not run here either.
---@param pass Pass
---@param job Request as it was submitted
---@param names string[] of one
---@param left Finding[]
---@return Outcome
function follow(pass, job, names, left)
  local here = fixes.start(job, names, left)
  local outcome = fixes.settle(pass, here, function(finding)
    local there = send(pass, job, finding, finding.fix.partition, left)
    here.warnings[#here.warnings + 1] = not there and finding or nil
    return there
  end)
  local stayed = outcome == here and here.warnings[1]
  if stayed and stayed.hindrance and stayed.fix.partition and not here.refusal and obstacle(pass, here) then
    here.refusal = stayed.refusal_there or stayed
  end
  return outcome
end

---One job gets the fixes of all its partitions, and those can make one of them refuse it after all.
---@param pass Pass
---@param job Request
---@param accepted Outcome[]
---@param refusals Finding[] takes more
---@return Outcome?
local function in_all(pass, job, accepted, refusals)
  while accepted[2] do
    local names, left = {}, NOTHING
    for _, outcome in ipairs(accepted) do
      text.add_once(names, outcome.names[1])
      left = joined(left, outcome.left)
    end
    local joint = fixes.settle(pass, fixes.start(job, names, left), function() end)
    if not joint.refusal then
      return joint
    end
    refusals[#refusals + 1] = joint.refusal
    for index = #accepted, 1, -1 do
      if accepted[index].names[1] == joint.refusal.partition then
        table.remove(accepted, index)
      end
    end
  end
  return accepted[1]
end

---@param pass Pass
---@param job Request
---@return Outcome? nil if no partition takes the job
---@return Finding[] the refusals
function routes.choose(pass, job)
  local names, accepted, refused = job.partitions[1] and job.partitions or UNNAMED, {}, {}
  for index = 1, #names do
    local outcome = follow(pass, job, names[2] and { names[index] } or names, NOTHING)
    local list = outcome.refusal and refused or accepted
    list[#list + 1] = outcome
  end
  -- A job is not left with only such partitions as would never start it.
  local refusals, can_stay = {}, not refused[1]
  for index = 1, can_stay and 0 or #accepted do
    can_stay = can_stay or not obstacle(pass, accepted[index])
  end
  accepted = can_stay and accepted or {}
  for _, outcome in ipairs(refused) do
    local refusal = outcome.refusal
    local there = not can_stay and refusal.route and send(pass, job, refusal, refusal.route, outcome.left)
    accepted[#accepted + 1], refusals[#refusals + 1] = there or nil, refusal
    if refusal.refusal_there then
      refusals[#refusals + 1], refusal.hindrance = refusal.refusal_there, nil
    end
  end
  return in_all(pass, job, accepted, refusals), refusals
end

return routes
