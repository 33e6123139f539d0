-- --stage-scratch=SIZE keeps a job off nodes whose disk is too small. With a GRES, Slurm reserves it.
local plan = require("plan")
local text = require("text")
local tres = require("tres")

local INVALID_DISK = 2014

---@type Rule
local rule = { name = "scratch", defaults = { action = "fix" }, is_a_service = true }

---@param partition Partition
---@param name string|false|nil
---@return number the most that a node has of that GRES
local function most_of(partition, name)
  local most = 0
  for _, group in ipairs(name and partition.nodes or {}) do
    for _, gres in ipairs(group.gres) do
      most = math.max(most, gres.name == name and gres.count or 0)
    end
  end
  return most
end

---To Slurm, a node that declares no TmpDisk has none, and would never get the job.
---@param partition Partition
---@return number 0 if a node does not tell
local function largest_disk(partition)
  local largest = 0
  for _, group in ipairs(partition.nodes) do
    if group.tmp_disk == 0 then
      return 0
    end
    largest = math.max(largest, group.tmp_disk)
  end
  return largest
end

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  local size = job.plan["stage-scratch"] and plan.megabytes(job.plan, "stage-scratch")
  if not size or settings.action == "off" or job.is_update then
    return nil
  end
  local counted, typed = most_of(partition, settings.gres), text.size(size)
  local largest, remedy, fix
  if counted > 0 then
    -- Sites count gigabytes, as in scratch:800, or bytes, as in scratch:800G.
    local unit = counted >= 2 ^ 30 and 2 ^ -20 or 1024
    local count = math.ceil(size / unit)
    if job.scratch_gres or count <= (tres.count(job:asked("tres_per_node"), settings.gres) or 0) then
      return nil
    end
    largest, remedy = counted * unit, ("use --gres=%s:%s"):format(settings.gres, text.number(count))
    fix = { field = "scratch_gres", value = { name = settings.gres, count = count }, told = "reserved on each node" }
  else
    largest, remedy = largest_disk(partition), "use --tmp=" .. typed
    if largest == 0 or size <= (job.tmp_disk or 0) then
      return nil
    end
    fix = { field = "tmp_disk", value = size, told = "kept to nodes with that much disk" }
  end
  fix.is_final = true
  local finding = { action = settings.action, asked = "--stage-scratch=" .. typed, code = INVALID_DISK }
  if size > largest then
    finding.action = settings.action == "warn" and "warn" or "reject"
    finding.problem = ("the largest disk here has %s, and this job asks for %s"):format(text.size(largest), typed)
    finding.remedy = ("use --stage-scratch=%s or less"):format(text.size(largest))
  else
    finding.problem, finding.remedy, finding.fix = "this job needs " .. typed .. " of scratch", remedy, fix
  end
  return finding
end

return rule
