-- A GPU job that names no partition goes to the one for GPU jobs.
local INVALID_GRES = 2072

---@type Rule
local rule = { name = "gpu", defaults = {}, needs = "default_partition" }

---@param job Request
---@param settings table
---@param _ Partition
---@param name string
---@return Finding?
function rule.check(job, settings, _, name)
  local wanted = settings.default_partition
  if name ~= job.implied_partition or name == wanted or settings.action == "off" or not job.asks_for_gpu then
    return nil
  end
  return {
    action = settings.action == "warn" and "warn" or "fix",
    key = "default_partition",
    problem = ("GPU jobs belong in %s, and this one names no partition"):format(wanted),
    remedy = "name a partition with --partition",
    asked = "no partition",
    fix = { partition = wanted },
    code = INVALID_GRES,
  }
end

---@param settings table
---@param exists fun(partition: string): boolean
---@return table<string, string>
function rule.review(settings, exists)
  local wanted = settings.default_partition
  if wanted and not exists(wanted) then
    return { default_partition = ("the cluster has no partition '%s'"):format(wanted) }
  end
  return {}
end

return rule
