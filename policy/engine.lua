-- Turns what the rules find, in each of a job's partitions, into one decision. Calls no Slurm.
local partitions = require("partitions")
local text = require("text")

local engine = {}
local add_once = text.add_once

---@class Policy
---@field rules Rule[]
---@field partitions table<string, Partition>

---@class Decision
---@field code number? set if the job is rejected
---@field changed table<string, true> the fields of the request that have a new value
---@field messages string[] for the user
---@field faults string[] for the log: rules that failed, and were skipped

---What the rules make of a job in one partition.
---@class Verdict
---@field name string the partition's
---@field refusal Finding?
---@field findings Finding[] the others

-- A change can bring another rule into play, so a job is judged until nothing changes. This bounds
-- the harm from rules that undo each other.
local MOST_ROUNDS = 8
local UNNAMED = { "" } -- for a cluster with no default partition

---@param site Site
---@param rules Rule[]
---@return Policy
function engine.prepare(site, rules)
  return { rules = rules, partitions = partitions.index(site, rules) }
end

---@param finding Finding
---@return Fix?
local function fix_of(finding)
  return finding.action == "fix" and finding.fix or nil
end

---@param job Request
---@param exempt Exempt
---@return boolean?
local function is_exempt(job, exempt)
  return exempt.users[job.user]
    or exempt.users[job.uid]
    or (job.by_root and (exempt.users.root or exempt.users["0"]))
    or (job.account and exempt.accounts[job.account:lower()])
    or (job.qos and exempt.qos[job.qos:lower()])
end

---@param rule Rule
---@param job Request
---@param partition Partition
---@param name string the partition's
---@return Finding? with `advice`, the whole message
local function consult(rule, job, partition, name)
  local own = partition.rules[rule.name]
  local finding = rule.check(job, own.settings, partition, name)
  if not finding or (not rule.is_a_service and is_exempt(job, own.exempt)) then
    return nil
  end
  -- Put together here, so that a malformed finding counts as its rule's fault.
  local setting = rule.name .. (finding.key and "." .. finding.key or "")
  finding.advice = setting .. ": " .. finding.problem .. "; " .. finding.remedy
  return finding
end

---@param policy Policy
---@param job Request
---@param name string
---@param decision Decision
---@return Verdict
local function judge(policy, job, name, decision)
  local verdict = { name = name, findings = {} }
  for _, rule in ipairs(policy.rules) do
    local ran, finding = pcall(consult, rule, job, policy.partitions[name], name)
    if not ran then
      add_once(decision.faults, ("rule %s was skipped: %s"):format(rule.name, tostring(finding)))
    elseif finding and (finding.action == "reject" or (job.is_update and fix_of(finding))) then
      verdict.refusal = verdict.refusal or finding
    elseif finding then
      table.insert(verdict.findings, finding)
    end
  end
  return verdict
end

---Judges the job where it asks to run and, if all of those refuse, where they send it.
---@param policy Policy
---@param job Request
---@param usable table<string, any>
---@param decision Decision
---@return Verdict[] accepted
---@return Verdict[] refused
local function choose_partitions(policy, job, usable, decision)
  local accepted, refused, seen = {}, {}, {}
  local names = job.partitions[1] and job.partitions or UNNAMED
  while names[1] and not accepted[1] do
    local routes = {}
    for _, name in ipairs(names) do
      if not seen[name] then
        seen[name] = true
        local verdict = judge(policy, job, name, decision)
        table.insert(verdict.refusal and refused or accepted, verdict)
        local route = verdict.refusal and verdict.refusal.route
        routes[#routes + 1] = route and usable[route] and route or nil
      end
    end
    names = routes
  end
  return accepted, refused
end

---@param refused Verdict[]
---@param decision Decision
---@param remedy string? what else would do
local function reject(refused, decision, remedy)
  decision.code, decision.changed, decision.messages = refused[1].refusal.code, {}, {}
  for _, verdict in ipairs(refused) do
    local place = verdict.name ~= "" and " in partition " .. text.excerpt(verdict.name) or ""
    add_once(decision.messages, "rejected" .. place .. ": " .. verdict.refusal.advice .. (remedy or ""))
  end
end

---@param job Request
---@param accepted Verdict[]
---@param refused Verdict[]
---@param decision Decision
local function move(job, accepted, refused, decision)
  local names = {}
  for _, verdict in ipairs(accepted) do
    table.insert(names, verdict.name)
  end
  local list = text.excerpt(table.concat(names, ","))
  if job.is_update then
    return reject(refused, decision, ", or Partition=" .. list)
  end
  job.partitions, decision.changed.partitions = names, true
  for _, verdict in ipairs(refused) do
    local told = ("sent to partition %s, not %s: %s"):format(list, text.excerpt(verdict.name), verdict.refusal.advice)
    add_once(decision.messages, told .. " to run there")
  end
end

---Applies one fix for each field: the one that suits all of the partitions.
---@param job Request
---@param accepted Verdict[]
---@param decision Decision
---@return boolean whether there was any
local function apply_fixes(job, accepted, decision)
  local fields, chosen, added = {}, {}, false
  for _, verdict in ipairs(accepted) do
    for _, finding in ipairs(verdict.findings) do
      local fix = fix_of(finding)
      local rival = fix and chosen[fix.field]
      if fix and fix.adds then
        job[fix.field] = (job[fix.field] and job[fix.field] .. "," or "") .. fix.value
        decision.changed[fix.field], added = true, true
        add_once(decision.messages, fix.told .. ": " .. finding.advice)
      elseif fix and (not rival or (type(fix.value) == "number" and fix.value < rival.fix.value)) then
        add_once(fields, fix.field)
        chosen[fix.field] = finding
      end
    end
  end
  for _, field in ipairs(fields) do
    local finding = chosen[field]
    job[field], decision.changed[field] = finding.fix.value, true
    add_once(decision.messages, finding.fix.told .. ": " .. finding.advice)
  end
  return added or fields[1] ~= nil
end

---Changes `job` as it decides. An update is rejected where it would be changed: no change may go
---untold, and Slurm 22.05 drops what is said about an update.
---@param policy Policy
---@param job Request
---@param usable table<string, any> the partitions that exist and that the user may use
---@return Decision
function engine.decide(policy, job, usable)
  local decision = { changed = {}, messages = {}, faults = {} }
  for _ = 1, MOST_ROUNDS do
    local accepted, refused = choose_partitions(policy, job, usable, decision)
    if not accepted[1] then
      reject(refused, decision)
    elseif refused[1] then
      move(job, accepted, refused, decision)
    end
    if decision.code then
      return decision
    end
    if not apply_fixes(job, accepted, decision) then
      for _, verdict in ipairs(accepted) do
        for _, finding in ipairs(verdict.findings) do
          add_once(decision.messages, "warning: " .. finding.advice)
        end
      end
      return decision
    end
  end
  table.insert(decision.faults, "the rules did not settle on this job")
  return decision
end

return engine
