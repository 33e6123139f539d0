-- The two functions that slurmctld calls. An error in them would silently accept the job, so each
-- part runs protected, and its failure is logged and costs only that part.
local engine = require("engine")
local request = require("request")
local text = require("text")
local tres = require("tres")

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
---@param script {path: string, source: string}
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

---@param policy Policy
---@param job Request
---@param job_desc table
---@return number Slurm's code
local function enforce(policy, job, job_desc)
  local decision = engine.decide(policy, job)
  for _, fault in ipairs(decision.faults) do
    log_fault(fault)
  end
  for field in pairs(decision.changed) do
    protected("the change of " .. field, request.write, job_desc, job, field)
  end
  if not decision.code then
    protected("the mark", request.mark, job_desc, job)
  end
  for _, event in ipairs(decision.events) do
    slurm.user_msg("stagehand: " .. text.printable(event.message))
    -- "stagehand policy report" reads this line.
    slurm.log_info(
      'stagehand: policy user=%s action=%s rule=%s partition=%s asked="%s" given="%s"',
      text.word(job.user or job.uid or ""),
      event.action,
      event.finding.setting,
      text.word(event.partition),
      text.quotable(event.finding.asked or event.finding.problem),
      text.quotable(event.given)
    )
  end
  return decision.code or ACCEPTED
end

---Defines slurm_job_submit and slurm_job_modify.
---@param site Site
---@param rules Rule[]
function hooks.install(site, rules)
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
    return enforce(policy, request.of_submission(job_desc, part_list), job_desc)
  end)
  ours.modify = chain("modify", function(job_desc, job_rec, part_list, modify_uid)
    local job = request.of_update(job_desc, job_rec, part_list, modify_uid)
    return job and enforce(policy, job, job_desc)
  end)
  slurm_job_submit, slurm_job_modify = ours.submit, ours.modify
end

return hooks
