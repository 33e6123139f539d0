-- The maxima hold for what Slurm allocates, however it lays the job out. A request is never shrunk.
local layout = require("layout")
local memory = require("memory")
local text = require("text")

local NODE, CPU = memory.NODE, memory.CPU

---@type Rule
local rule = { name = "memory", defaults = { action = "warn" } }

---@param job Request
---@param settings table
---@param partition Partition
---@param unit MemoryUnit
---@param size number 0 is the whole node
---@return MemoryUnit? the one whose maximum the job can pass
---@return number? how much it then has for one of that
local function breach(job, settings, partition, unit, size)
  local shares = layout.shares(job, partition, unit == CPU and size > 0 and size or nil)
  if size > 0 then
    local most, broken, share = memory.allowance(settings, shares, unit)
    return size > most and broken or nil, share and size * share[unit.name] / share[broken.name]
  end
  for _, share in ipairs(shares) do
    local most, broken = memory.allowance(settings, { share }, NODE)
    if share.whole > most then
      return broken, share.whole / share[broken.name]
    end
  end
  return nil
end

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  if not (settings.max_per_node or settings.max_per_cpu or settings.max_per_gpu) then
    return nil
  end
  local unit = memory.asked_in(job)
  local is_named, size = unit ~= nil, unit and job[unit.field]
  if not unit then
    unit, size = memory.slurm_default(job, partition)
    unit, size = unit or NODE, size or 0
  end
  local broken, each = breach(job, settings, partition, unit, size)
  if not broken then
    return nil
  end

  local finding = { action = "reject", key = broken.key, excess = { each }, code = memory.INVALID }
  local pinned, fix = layout.pinned(job, partition, unit == CPU and size > 0 and size or nil)
  local still, pinned_each = breach(pinned or job, settings, partition, unit, size)
  if still then
    broken, each = still, pinned_each
  end
  finding.asked = unit.option .. "=" .. (size == 0 and "0" or text.size(size))
  local what = is_named and "asks for " .. finding.asked or "gets Slurm's default, " .. finding.asked
  what = what .. (size == 0 and ", the whole node" or "")
  if each < math.huge and (size == 0 or broken ~= unit) then
    what = ("%s, which %s %s for %s"):format(what, still and "is" or "can be", text.size(each), broken.noun)
  end
  finding.key = broken.key
  finding.problem = ("the most for %s is %s, and this job %s"):format(
    broken.noun,
    text.size(settings[broken.key]),
    what
  )
  if not still then
    finding.action, finding.fix, finding.remedy = "fix", fix, "use " .. fix.options
    return finding
  end
  -- With less memory for each CPU more of them fit on a node, so count again.
  unit = size == 0 and NODE or unit
  local shares = layout.shares(layout.pinned(job, partition) or job, partition)
  local most = math.max(1, math.floor((memory.allowance(settings, shares, unit))))
  finding.remedy = ("use %s=%s or less"):format(unit.option, text.size(most))
  if is_named then
    finding.route = settings.overflow_partition or nil
  else
    finding.action, finding.fix = "fix", memory.fix(unit, most)
  end
  return finding
end

---@param settings table
---@param exists fun(partition: string): boolean
---@return table<string, string>
function rule.review(settings, exists)
  local wanted = settings.overflow_partition
  return {
    overflow_partition = wanted and not exists(wanted) and ("the cluster has no partition '%s'"):format(wanted) or nil,
  }
end

return rule
