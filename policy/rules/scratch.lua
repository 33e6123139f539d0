-- --stage-scratch=SIZE keeps a job off nodes whose disk is too small. With a GRES, Slurm reserves it.
local plan = require("plan")
local request = require("request")
local text = require("text")
local tres = require("tres")

local INVALID_DISK = 2014

---@type Rule
local rule = { name = "scratch", defaults = { action = "fix" }, is_a_service = true }

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  local size = plan.megabytes(job.plan, "stage-scratch")
  if not size or settings.action == "off" or job.is_update then
    return nil
  end
  local counted, typed = partition.most_gres[settings.gres or ""] or 0, text.size(size)
  local largest, remedy, fix
  if counted > 0 then
    -- Sites count gigabytes, as in scratch:800, or bytes, as in scratch:800G.
    local unit = counted >= 2 ^ 30 and 2 ^ -20 or 1024
    local count = math.ceil(size / unit)
    if job.scratch_gres or count <= (tres.count(request.asked(job, "tres_per_node"), settings.gres) or 0) then
      return nil
    end
    largest, remedy = counted * unit, ("use --gres=%s:%s"):format(settings.gres, text.number(count))
    fix = { field = "scratch_gres", value = { name = settings.gres, count = count }, told = "reserved on each node" }
  else
    -- To Slurm, a node that declares no TmpDisk has none, and would never get the job.
    largest, remedy = partition.largest_disk or 0, "use --tmp=" .. typed
    if largest == 0 or size <= (request.tmp_disk(job) or 0) then
      return nil
    end
    fix = { field = "pn_min_tmp_disk", value = size, told = "kept to nodes with that much disk" }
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
