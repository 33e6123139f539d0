-- The longest time for a job from salloc or srun.
local time_limit = require("time_limit")

---@type Rule
local rule = { name = "interactive", defaults = { action = "reject" }, needs = "max_time", reads_time = true }

---@param job Request
---@param settings table
---@param partition Partition
---@param name string
---@return Finding?
function rule.check(job, settings, partition, name)
  if job.is_batch or settings.action == "off" then
    return nil
  end
  local finding = time_limit.check(job, settings, "max_time", "an interactive job", name, partition)
  if finding then
    finding.remedy = finding.remedy .. ", or submit it with sbatch"
  end
  return finding
end

return rule
