-- The two functions that slurmctld calls. An error in them would silently accept the job, so each
-- part runs protected, and its failure is logged and costs only that part.
local changes = require("changes")
local engine = require("engine")
local parts = require("parts")
local request = require("request")
local site_rules = require("site.rules")
local text = require("text")
local tres = require("tres")
local update = require("update")

local hooks = {}

local ACCEPTED = 0

---@param fault string
local function log_fault(fault)
  slurm.log_error("%s", "stagehand: " .. text.printable(fault))
end

---@param part string
---@param work function
---@return number Slurm's code
local function protected(part, work, ...)
  local ran, result = pcall(work, ...)
  if not ran then
    log_fault(part .. " was skipped: " .. tostring(result))
  end
  return ran and tonumber(result or ACCEPTED) or ACCEPTED
end

---Runs the site's script as slurmctld would have, and takes the hooks that it defines.
---@param script Source
---@return function submit
---@return function modify
local function load_site_script(script)
  local source = script.source:gsub("^#[^\n]*", "")
  assert((loadstring or load)(source, "@" .. script.path))()
  if not (slurm_job_submit or slurm_job_modify) then
    error(script.path .. " defines neither slurm_job_submit nor slurm_job_modify", 0)
  end
  return slurm_job_submit, slurm_job_modify
end

---"stagehand policy report" reads this line.
---@param job Request
---@param action string
---@param finding Finding
---@param given string
local function log(job, action, finding, given)
  slurm.log_info(
    'stagehand: policy user=%s action=%s rule=%s partition=%s asked="%s" given="%s"',
    text.word(job.user or job.uid or ""),
    action,
    finding.setting,
    text.word(finding.partition),
    text.quotable(finding.asked or finding.problem),
    text.quotable(given)
  )
end

---@param policy Policy
---@param job Request
---@return number Slurm's code
local function enforce(policy, job)
  local decision = engine.decide(policy, job)
  for rule, fault in pairs(decision.faults) do
    log_fault(("rule %s was skipped: %s"):format(rule, fault))
    log(job, "skip", { setting = rule, partition = "", problem = "" }, "unchanged")
  end
  for field in pairs(decision.changed) do
    protected(field, changes.write, decision.job, field)
  end
  for _, event in ipairs(decision.events) do
    slurm.user_msg(text.printable("stagehand: " .. event.message))
    log(job, event.action, event.finding, event.given)
  end
  if not (decision.code or job.is_update) then
    changes.note_exclusive(job)
    if job.part then
      parts.remember(policy, decision.job)
    end
  end
  return decision.code or ACCEPTED
end

---Defines slurm_job_submit and slurm_job_modify.
---@param site Site
---@param built_in Rule[]
function hooks.install(site, built_in)
  local rules, faults = site_rules.beside(built_in, site)
  for _, fault in ipairs(faults) do
    log_fault("a file of policy.rules was skipped: " .. fault)
  end
  local policy = engine.prepare(site, rules)
  local theirs, ours = {}, {}
  tres.prefix = site.gres_prefix or tres.prefix
  if site.site_script then
    protected("site_script", function()
      theirs.submit, theirs.modify = load_site_script(site.site_script)
    end)
  end

  -- The site's hook goes first, so that the limits hold for whatever it makes of the job.
  local function chain(name, own_hook)
    return function(...)
      local code = ACCEPTED
      if theirs[name] then
        -- Its modify hook may call its submit hook by name.
        slurm_job_submit, slurm_job_modify = theirs.submit, theirs.modify
        code = protected("site_script", theirs[name], ...)
        slurm_job_submit, slurm_job_modify = ours.submit, ours.modify
      end
      return code ~= ACCEPTED and code or protected("the policy", own_hook, ...)
    end
  end
  ours.submit = chain("submit", function(job_desc, part_list)
    local job = request.of_submission(job_desc, part_list)
    job.earlier_parts = job.part and parts.before(job)
    return enforce(policy, job)
  end)
  ours.modify = chain("modify", function(job_desc, job_rec, part_list, modify_uid)
    local job = update.request(site, job_desc, job_rec, part_list, modify_uid)
    return job and enforce(policy, job)
  end)
  slurm_job_submit, slurm_job_modify = ours.submit, ours.modify
end

return hooks
