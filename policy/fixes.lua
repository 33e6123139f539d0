-- Changes a copy of a job until the rules have nothing more to fix in it.
local copy_of = require("copy_of")
local judge = require("judge")
local limits = require("limits")
local request = require("request")

local fixes = {}

---What becomes of a job in some partitions.
---@class Outcome
---@field job Request the caller's own, until something is changed
---@field names string[] the partitions
---@field left Finding[] why the job has left each partition on its way here
---@field changed table<string, true> the fields of the request that have a new value
---@field applied Finding[]
---@field warnings Finding[]
---@field refusal Finding?

-- A change can bring another rule into play. This bounds the harm from rules that undo each other.
local MOST_ROUNDS = 8
local NOTHING = {}

---@param outcome Outcome
---@param field string
---@param value any
local function change(outcome, field, value)
  outcome.job = next(outcome.changed) and outcome.job or copy_of(outcome.job)
  local job = outcome.job
  job[field], outcome.changed[field] = value, true
  if field == "account" then
    job.account_is_given = true
  elseif field == "gpus_per_node" then
    job.asks_for_gpu = true
  end
end

---@param outcome Outcome
---@param fix Fix
local function apply(outcome, fix)
  if fix.field then
    local earlier = fix.adds and request.asked(outcome.job, fix.field)
    change(outcome, fix.field, earlier and earlier .. "," .. fix.value or fix.value)
    outcome.job.memory_is_given = outcome.job.memory_is_given or fix.is_memory
  end
  for field, value in pairs(fix.also or NOTHING) do
    change(outcome, field, value)
  end
end

---@param job Request
---@param names string[]
---@param left Finding[]
---@return Outcome with the changes that came with each move
function fixes.start(job, names, left)
  local outcome = { job = job, names = names, left = left, changed = {}, applied = {}, warnings = {} }
  for index = 1, #left do
    local fix = left[index].fix
    if fix and fix.partition then
      apply(outcome, fix)
    end
  end
  return outcome
end

---The fixes of a site's rules and the moves are made one at a time, in their order, and once each.
---@param findings Finding[]
---@param taken table<string, true>
---@return Finding?
local function take_turn(findings, taken)
  for index = 1, #findings do
    local finding = findings[index]
    local fix = judge.fix_of(finding)
    if fix and not fix.field and not taken[finding.setting .. " " .. finding.partition] then
      return finding
    end
  end
  return nil
end

---The other fixes are made together, one for each field: the one that suits all of the partitions.
---A site's rule is to see the job with its defaults, so those go before its turn, unless it sets them itself.
---@param findings Finding[]
---@param job Request
---@param turn Finding?
---@return Finding[]
local function due_together(findings, job, turn)
  local due, chosen, reserved = {}, {}, turn and turn.fix.also
  for index = 1, turn and not reserved and 0 or #findings do
    local finding = findings[index]
    local fix = judge.fix_of(finding)
    if fix and fix.field and not (turn and (job[fix.field] or reserved[fix.field])) then
      local slot = fix.is_memory and "memory" or fix.field
      local rival = not fix.adds and chosen[slot]
      if not rival or (type(fix.value) == "number" and fix.value < due[rival].fix.value) then
        chosen[slot] = rival or #due + 1
        due[chosen[slot]] = finding
      end
    end
  end
  return due
end

---@param outcome Outcome
---@param findings Finding[]
---@return Outcome
local function finish(outcome, findings)
  for index = 1, #findings do
    local finding = findings[index]
    if finding.action == "reject" then
      outcome.refusal = outcome.refusal or finding
    elseif not judge.fix_of(finding) then
      outcome.warnings[#outcome.warnings + 1] = finding
    end
  end
  return outcome
end

---A site's fix is left out, with a warning, if the job could run without it and could not with it.
---@param pass Pass
---@param outcome Outcome
---@param finding Finding
local function try_fix(pass, outcome, finding)
  local fixed, hindrance, can_run = fixes.start(outcome.job, outcome.names, NOTHING), nil, false
  apply(fixed, finding.fix)
  for _, name in ipairs(outcome.names) do
    local partition = pass.policy.partitions[name]
    local obstacle = limits.obstacle(fixed.job, partition, name)
    can_run = can_run or not obstacle
    if obstacle and not limits.obstacle(outcome.job, partition, name) then
      hindrance = (" (not %s, since partition %s could not run it: %s)"):format(finding.fix.told, name, obstacle)
    end
  end
  if hindrance and not can_run then
    finding.hindrance, outcome.warnings[#outcome.warnings + 1] = hindrance, finding
  else
    apply(outcome, finding.fix)
    outcome.applied[#outcome.applied + 1] = finding
  end
end

---A refusal counts only when no fix is left, since a fix may remove its cause.
---@param pass Pass
---@param outcome Outcome
---@param try_move fun(finding: Finding): Outcome? where the job ends up, unless it has to stay
---@return Outcome
function fixes.settle(pass, outcome, try_move)
  local taken, rounds, earlier = {}, 0, nil
  while true do
    local findings = judge.findings(pass, outcome.job, outcome.names, earlier)
    if not findings[1] then
      return outcome
    end
    local turn = take_turn(findings, taken)
    local due, is_wide, is_timed = due_together(findings, outcome.job, turn), turn ~= nil, false
    if due[1] and rounds == MOST_ROUNDS then
      pass.faults[due[1].setting] = "the rules kept changing this job, and reached no final result"
      return finish(outcome, findings)
    end
    for _, finding in ipairs(due) do
      apply(outcome, finding.fix)
      outcome.applied[#outcome.applied + 1] = finding
      local is_time = finding.fix.field == "time"
      is_wide, is_timed = is_wide or not (finding.fix.is_final or is_time) or outcome.names[2], is_timed or is_time
    end
    earlier = not is_wide and findings or nil
    if not (is_wide or is_timed) then
      return finish(outcome, findings)
    elseif due[1] then
      rounds = rounds + 1
    else
      taken[turn.setting .. " " .. turn.partition] = true
      local there = turn.fix.partition and try_move(turn)
      if there then
        return there
      elseif not turn.fix.partition then
        try_fix(pass, outcome, turn)
      end
    end
  end
end

return fixes
