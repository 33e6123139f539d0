-- Turns what the rules find, in each of a job's partitions, into one decision. Calls no Slurm.
local accounting = require("accounting")
local partitions = require("partitions")
local scopes = require("scopes")
local text = require("text")

local engine = {}
local add_once = text.add_once

---@class Policy
---@field rules_for fun(job: Request, partition: string): BoundRule[]
---@field accounting Accounting
---@field only_warns boolean
---@field partitions table<string, Partition>

---@class Decision
---@field code number? set if the job is rejected
---@field changed table<string, true> the fields of the request that have a new value
---@field events Event[]
---@field faults string[] for the log: rules that failed, and were skipped

---One warning, fix or refusal.
---@class Event
---@field action string such as "fix", or "would-fix"
---@field finding Finding
---@field partition string
---@field given string
---@field message string for the user

---What the rules make of a job in one partition.
---@class Verdict
---@field name string the partition's
---@field refusal Finding?
---@field findings Finding[] the others

-- A change can bring another rule into play, so a job is judged until nothing changes. This bounds
-- the harm from rules that undo each other.
local MOST_ROUNDS = 8
local NOTHING = {}
local UNNAMED = { "" } -- for a cluster with no default partition

---@param site Site
---@param rules Rule[]
---@return Policy
function engine.prepare(site, rules)
  return {
    rules_for = scopes.index(site, rules),
    partitions = partitions.index(site),
    accounting = site.accounting or accounting.NONE,
    only_warns = site.settings.mode == "warn",
  }
end

---@param finding Finding
---@return Fix?
local function fix_of(finding)
  return finding.action == "fix" and finding.fix or nil
end

---@param decision Decision
---@param action string
---@param finding Finding
---@param partition string
---@param given string
---@param message string
local function record(decision, action, finding, partition, given, message)
  local events = decision.events
  for index = 1, #events do
    if events[index].message == message then
      return
    end
  end
  events[#events + 1] = { action = action, finding = finding, partition = partition, given = given, message = message }
end

---@param job Request
---@param exempt Exempt
---@param known Accounting
---@return boolean?
local function is_exempt(job, exempt, known)
  local users, editor = exempt.users, job.editor
  for _, account in ipairs(job.accounts) do
    if exempt.accounts[account] then
      return true
    end
  end
  return users[job.user]
    or users[job.uid]
    or exempt.qos[job.qos]
    or job.is_waived
    or (editor and (editor == "0" or known.operators[editor] or users[editor] or users[known.users[editor]]))
end

---@param bound BoundRule[]
---@param job Request
---@param partition Partition
---@param name string the partition's
---@param findings Finding[] takes them, with `setting` and `advice`, the whole message
---@param progress {next: number} where to go on after a rule that fails
local function consult(bound, job, partition, name, findings, progress)
  for index = progress.next, #bound do
    progress.next = index + 1
    local rule = bound[index].rule
    local finding = rule.check(job, bound[index].settings, partition, name)
    if finding and (rule.is_a_service or not is_exempt(job, bound[index].exempt, partition.accounting)) then
      -- Put together here, so that a malformed finding counts as its rule's fault.
      finding.setting = finding.key and rule.name .. "." .. finding.key or rule.name
      finding.advice = finding.setting .. ": " .. finding.problem .. "; " .. finding.remedy
      findings[#findings + 1] = finding
    end
  end
end

---@param policy Policy
---@param job Request
---@param name string
---@param decision Decision
---@return Finding[]
local function findings_in(policy, job, name, decision)
  local list = job.qos
  -- Since Slurm 24.11, a job may name several, and can run under any.
  if list and list:find(",", 1, true) then
    local all = {}
    for _, qos in ipairs(text.split(list)) do
      job.qos = qos
      for _, finding in ipairs(findings_in(policy, job, name, decision)) do
        all[#all + 1] = finding
      end
    end
    job.qos = list
    return all
  end
  local bound, findings, progress = policy.rules_for(job, name), {}, { next = 1 }
  while progress.next <= #bound do
    local ran, fault = pcall(consult, bound, job, policy.partitions[name], name, findings, progress)
    if not ran then
      add_once(decision.faults, ("rule %s was skipped: %s"):format(bound[progress.next - 1].rule.name, tostring(fault)))
    end
  end
  return findings
end

---Whether the job broke that limit at least as badly before its update.
---@param policy Policy
---@param job Request
---@param name string
---@param finding Finding
---@param decision Decision
---@return boolean
local function is_no_worse(policy, job, name, finding, decision)
  for _, earlier in ipairs(job.before.partitions) do
    for _, old in ipairs(earlier == name and findings_in(policy, job.before, name, decision) or {}) do
      if old.setting == finding.setting and (old.excess or 1) >= (finding.excess or 1) then
        return true
      end
    end
  end
  return false
end

---@param policy Policy
---@param job Request
---@param name string
---@param decision Decision
---@return Verdict
local function judge(policy, job, name, decision)
  local verdict = { name = name, findings = {} }
  for _, finding in ipairs(findings_in(policy, job, name, decision)) do
    if not (job.before and is_no_worse(policy, job, name, finding, decision)) then
      if finding.action == "reject" or (job.before and fix_of(finding)) then
        verdict.refusal = verdict.refusal or finding
      else
        verdict.findings[#verdict.findings + 1] = finding
      end
    end
  end
  return verdict
end

---@param policy Policy
---@param job Request
---@param decision Decision
local function only_warn(policy, job, decision)
  for _, name in ipairs(job.partitions[1] and job.partitions or UNNAMED) do
    for _, finding in ipairs(findings_in(policy, job, name, decision)) do
      local fix, action, outcome = fix_of(finding), "warn", nil
      if finding.action == "reject" and finding.route and job:can_use(finding.route) then
        action, outcome = "would-fix", "sent to partition " .. finding.route
      elseif finding.action == "reject" then
        action, outcome = "would-reject", "rejected"
      elseif fix then
        action, outcome = "would-fix", fix.told
      end
      local later = outcome and " (once the site enforces this, such a job will be " .. outcome .. ")" or ""
      record(decision, action, finding, name, outcome or "unchanged", "warning: " .. finding.advice .. later)
    end
  end
end

---Judges the job where it asks to run and, if all of those refuse, where they send it.
---@param policy Policy
---@param job Request
---@param decision Decision
---@return Verdict[] accepted
---@return Verdict[] refused
local function choose_partitions(policy, job, decision)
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
        routes[#routes + 1] = route and job:can_use(route) and route or nil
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
  decision.code, decision.changed, decision.events = refused[1].refusal.code, {}, {}
  for _, verdict in ipairs(refused) do
    local place = verdict.name ~= "" and " in partition " .. text.excerpt(verdict.name) or ""
    local message = "rejected" .. place .. ": " .. verdict.refusal.advice .. (remedy or "")
    record(decision, "reject", verdict.refusal, verdict.name, "rejected", message)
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
  if job.before then
    return reject(refused, decision, ", or Partition=" .. list)
  end
  job.partitions, decision.changed.partitions = names, true
  for _, verdict in ipairs(refused) do
    local told = ("sent to partition %s, not %s: %s"):format(list, text.excerpt(verdict.name), verdict.refusal.advice)
    record(decision, "fix", verdict.refusal, verdict.name, "sent to partition " .. list, told .. " to run there")
  end
end

---Applies one fix for each field: the one that suits all of the partitions.
---@param job Request
---@param accepted Verdict[]
---@param decision Decision
---@return boolean whether the job has to be judged again
local function apply_fixes(job, accepted, decision)
  local due, places, chosen, again = {}, {}, {}, accepted[2] ~= nil
  for _, verdict in ipairs(accepted) do
    for _, finding in ipairs(verdict.findings) do
      local fix = fix_of(finding)
      local slot = fix and (fix.is_memory and "memory" or fix.field)
      local rival = fix and not fix.adds and chosen[slot]
      if fix and (not rival or (type(fix.value) == "number" and fix.value < due[rival].fix.value)) then
        local index = rival or #due + 1
        due[index], places[index], chosen[slot] = finding, verdict.name, index
      end
    end
  end
  for index, finding in ipairs(due) do
    local fix = finding.fix
    job[fix.field] = fix.adds and job[fix.field] and job[fix.field] .. "," .. fix.value or fix.value
    decision.changed[fix.field], again = true, again or not fix.is_final
    job.memory_is_given = job.memory_is_given or fix.is_memory
    for field, value in pairs(fix.also or NOTHING) do
      job[field], decision.changed[field] = value, true
    end
    record(decision, "fix", finding, places[index], fix.told, fix.told .. ": " .. finding.advice)
  end
  return due[1] ~= nil and again
end

---@param known Accounting
---@param job Request?
local function place_in_accounting(known, job)
  if job then
    job.accounts = accounting.lineage(known, job.account)
    job.qos = job.qos and job.qos:lower() or accounting.association(known, job).qos or (known.qos.normal and "normal")
  end
end

---Changes `job` as it decides. An update is rejected where it would be changed: no change may go
---untold, and Slurm 22.05 drops what is said about an update.
---@param policy Policy
---@param job Request
---@return Decision
function engine.decide(policy, job)
  local decision = { changed = {}, events = {}, faults = {} }
  place_in_accounting(policy.accounting, job)
  place_in_accounting(policy.accounting, job.before)
  if policy.only_warns then
    only_warn(policy, job, decision)
    return decision
  end
  for _ = 1, MOST_ROUNDS do
    local accepted, refused = choose_partitions(policy, job, decision)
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
          if not fix_of(finding) then
            record(decision, "warn", finding, verdict.name, "unchanged", "warning: " .. finding.advice)
          end
        end
      end
      return decision
    end
  end
  table.insert(decision.faults, "the rules kept changing this job, and reached no final result")
  return decision
end

return engine
