-- What the rules find against a job, as it is, in one partition.
local accounting = require("accounting")
local groups = require("groups")
local text = require("text")

local judge = {}

---One run of the whole decision.
---@class Pass
---@field policy Policy
---@field includes_trials boolean the rules in warn mode act too
---@field has_tried boolean? one of those has found something
---@field only_time boolean? just the rules that read the time are consulted
---@field faults table<string, string> the error of each rule that failed, and was skipped

local NOTHING = {}

---@param set table<string, true>
---@param names string[]
---@return boolean
local function has_any(set, names)
  for index = 1, #names do
    if set[names[index]] then
      return true
    end
  end
  return false
end

---@param policy Policy
---@param job Request
---@param exempt Exempt
---@return boolean?
local function is_exempt(policy, job, exempt)
  local users, editor, known = exempt.users, job.editor, policy.accounting
  return users[job.user]
    or users[job.uid]
    or exempt.qos[job.qos]
    or has_any(exempt.accounts, job.accounts)
    or (next(exempt.groups) and has_any(exempt.groups, groups.of(policy.groups, job)))
    or job.is_waived
    or (editor and (editor == "0" or known.operators[editor] or users[editor] or users[known.users[editor]]))
end

---@param pass Pass
---@param bound BoundRule[]
---@param job Request
---@param name string
---@param findings Finding[] takes them
---@param first number the rule to start with; `pass.next` is the one to go on with after an error
local function consult(pass, bound, job, name, findings, first)
  local partition, only_time = pass.policy.partitions[name], pass.only_time
  for index = first, #bound do
    pass.next = index + 1
    local each = bound[index]
    local rule = each.rule
    local finding = (rule.reads_time or not only_time) and rule.check(job, each.settings, partition, name)
    if finding and (rule.is_a_service or not is_exempt(pass.policy, job, each.exempt)) then
      -- Put together here, so that a malformed finding counts as its rule's fault.
      finding.partition, finding.setting = name, finding.key and rule.name .. "." .. finding.key or rule.name
      finding.advice = finding.setting .. ": " .. finding.problem .. (finding.remedy and "; " .. finding.remedy or "")
      pass.has_tried, finding.rule = pass.has_tried or each.is_on_trial, rule
      findings[#findings + 1] = finding
    end
  end
end

---@param pass Pass
---@param job Request
---@param name string
---@param findings Finding[] takes them
local function add_findings(pass, job, name, findings)
  local list = job.named_qos
  -- Since Slurm 24.11, a job may name several, and can run under any.
  if list and list:find(",", 1, true) then
    for _, qos in ipairs(text.split(list)) do
      job.named_qos = qos
      add_findings(pass, job, name, findings)
    end
    job.named_qos = list
    return
  end
  accounting.place(pass.policy.accounting, job, name)
  local bound = pass.policy.rules_for(job, name, pass.includes_trials)
  job.is_in_view, pass.next = false, 1
  while pass.next <= #bound do
    local ran, fault = pcall(consult, pass, bound, job, name, findings, pass.next)
    if not ran then
      pass.faults[bound[pass.next - 1].rule.name] = tostring(fault)
    end
  end
end

---@param old Finding
---@param new Finding
---@return boolean
local function is_as_bad(old, new)
  for index, amount in ipairs(new.excess or NOTHING) do
    if amount > ((old.excess or NOTHING)[index] or 0) then
      return false
    end
  end
  return old.setting == new.setting and (old.action ~= "warn" or new.action == "warn")
end

---@param finding Finding
---@return Fix? the change that it asks for; a warning or a refusal only suggests its own
function judge.fix_of(finding)
  return finding.action == "fix" and finding.fix or nil
end

---An update is judged only for what it makes worse. It is refused where a new job would be changed:
---no change may go untold, and Slurm 22.05 drops what is said about an update.
---@param pass Pass
---@param job Request
---@param name string
---@param findings Finding[] takes them
local function add_worsenings(pass, job, name, findings)
  local new, old = {}, {}
  add_findings(pass, job, name, new)
  for _, earlier in ipairs(new[1] and job.before.partitions or NOTHING) do
    if earlier == name then
      add_findings(pass, job.before, name, old)
    end
  end
  for _, finding in ipairs(new) do
    local is_worse = true
    for _, earlier in ipairs(old) do
      is_worse = is_worse and not is_as_bad(earlier, finding)
    end
    local fix = judge.fix_of(finding)
    if fix and not fix.partition then
      finding.action = "reject"
    end
    findings[#findings + 1] = is_worse and finding or nil
  end
end

---@param pass Pass
---@param job Request
---@param names string[] partitions
---@param earlier Finding[]? what was found before a change that only the rules on time can mind
---@return Finding[]
function judge.findings(pass, job, names, earlier)
  local findings, add = {}, job.before and add_worsenings or add_findings
  pass.only_time = earlier ~= nil
  for index = 1, #names do
    add(pass, job, names[index], findings)
  end
  for _, finding in ipairs(earlier or NOTHING) do
    findings[#findings + 1] = not (finding.rule.reads_time or judge.fix_of(finding)) and finding or nil
  end
  return findings
end

return judge
