-- --stage-scratch=SIZE keeps a job off nodes whose disk is too small.
local plan = require("plan")
local text = require("text")

local INVALID_DISK = 2014

---@type Rule
local rule = { name = "scratch", defaults = { action = "fix" }, is_a_service = true }

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  local size = plan.megabytes(job.plan, "stage-scratch")
  if not size or settings.action == "off" or job.is_update or size <= (job.tmp_disk or 0) then
    return nil
  end
  -- To Slurm, a node that declares no TmpDisk has none, and would never get the job.
  local largest = 0
  for _, group in ipairs(partition.nodes) do
    if group.tmp_disk == 0 then
      return nil
    end
    largest = math.max(largest, group.tmp_disk)
  end
  if largest == 0 then
    return nil
  end
  if size > largest then
    return {
      action = settings.action == "warn" and "warn" or "reject",
      problem = ("the largest disk here has %s, and this job asks for %s"):format(text.size(largest), text.size(size)),
      remedy = ("use --stage-scratch=%s or less"):format(text.size(largest)),
      code = INVALID_DISK,
    }
  end
  return {
    action = settings.action,
    problem = ("this job needs %s of scratch"):format(text.size(size)),
    remedy = "use --tmp=" .. text.size(size),
    fix = { field = "tmp_disk", value = size, told = "kept to nodes with that much disk" },
    code = INVALID_DISK,
  }
end

return rule
