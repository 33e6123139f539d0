-- A job should say how much memory it needs, with a unit.
local accounting = require("accounting")
local layout = require("layout")
local limits = require("limits")
local memory = require("memory")
local request = require("request")
local text = require("text")

local NODE, CPU = memory.NODE, memory.CPU
local LEAST_LIKELY = 100 -- megabytes

---@type Rule
local rule = { name = "memory", defaults = { action = "warn" } }

---Slurm's own unit, where it has one. Steps share a job's memory by that unit, and srun refuses to
---work in a child job that has inherited another.
---@param job Request
---@param settings table
---@param slurms MemoryUnit?
---@return MemoryUnit
local function unit_to_give(job, settings, slurms)
  local has_tasks = (job.tasks or 1) > 1 or (job.tasks_per_node or 1) > 1
  return slurms or ((has_tasks or settings.default_per_cpu) and CPU or NODE)
end

---The most that leaves the job able to start wherever it could.
---@param job Request
---@param partition Partition
---@param name string
---@param shares Share[]
---@param unit MemoryUnit
---@return number
local function most_that_starts(job, partition, name, shares, unit)
  local per_node, per_cpu = limits.memory(job, partition, name)
  local nodes = layout.most_nodes(job, partition)
  per_node = math.min(per_node, accounting.limit(job, partition, "memory") / nodes)
  local most = memory.allowance({ max_per_node = per_node, max_per_cpu = per_cpu }, shares, unit)
  for _, share in ipairs(shares) do
    most = math.min(most, share.whole / share[unit.name])
  end
  return most
end

---@param job Request
---@param settings table
---@param partition Partition
---@param name string
---@return MemoryUnit? nil if the job is best left with Slurm's default
---@return number?
local function default_for(job, settings, partition, name)
  local slurms, least = memory.slurm_default(job, partition)
  if not slurms and (job.exclusive or partition.exclusive) then
    return nil
  end
  local unit, shares = unit_to_give(job, settings, slurms), layout.shares(job, partition)
  local fullest = shares[1]
  local wanted = math.max(
    settings.default or 0,
    (settings.default_per_cpu or 0) * fullest.cpu,
    (settings.default_per_gpu or 0) * fullest.gpu
  )
  local most = math.min(memory.allowance(settings, shares, unit), most_that_starts(job, partition, name, shares, unit))
  local size = math.min(math.ceil(wanted / fullest[unit.name]), most)
  size = size - size % 1
  return size > (least or 0) and unit or nil, size
end

---@param job Request
---@param unit MemoryUnit
---@return Finding?
local function check_unit(job, unit)
  local size = job[unit.field]
  if size < 2 or size >= LEAST_LIKELY or request.typed_megabytes(job) then
    return nil
  end
  local asked = unit.option .. "=" .. text.number(size)
  return {
    action = "warn",
    asked = asked,
    problem = ("%s means %s megabytes"):format(asked, text.number(size)),
    remedy = ("write %sG if you meant gigabytes, or else %sM"):format(asked, asked),
    code = memory.INVALID,
  }
end

---@param job Request
---@param settings table
---@param partition Partition
---@param name string
---@return Finding?
function rule.check(job, settings, partition, name)
  if settings.action == "off" or job.is_update or (job.memory_is_given and settings.action ~= "reject") then
    return nil
  elseif memory.asked_in(job) and not job.memory_is_given then
    return check_unit(job, memory.asked_in(job))
  end
  local finding = {
    action = settings.action,
    asked = "no memory",
    problem = "a job should say how much memory it needs, and this one does not",
    remedy = "add --mem=SIZE, --mem-per-cpu=SIZE or --mem-per-gpu=SIZE",
    code = memory.INVALID,
  }
  if settings.default or settings.default_per_cpu or settings.default_per_gpu then
    local unit, size = default_for(job, settings, partition, name)
    if unit then
      local typed = text.size(size)
      finding.remedy = "add " .. unit.option .. "=" .. typed .. ", or the size that it needs"
      finding.fix = memory.fix(unit, size)
    end
  end
  return finding
end

---@param settings table
---@return table<string, string>
function rule.review(settings)
  local has_default = settings.default or settings.default_per_cpu or settings.default_per_gpu
  local is_idle = settings.action == "fix" and not has_default
  return { action = is_idle and "there is no memory.default to give, so 'fix' only warns" or nil }
end

return rule
