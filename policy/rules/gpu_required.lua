-- A job in a GPU partition must use a GPU.
local layout = require("layout")

local INVALID_GRES = 2072

---@type Rule
local rule = { name = "gpu", defaults = {} }

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  if not settings.required or settings.action == "off" or layout.uses_gpu(job, partition) then
    return nil
  end
  return {
    action = settings.action or "reject",
    key = "required",
    problem = "a job here needs at least 1 GPU, and this one asks for none",
    remedy = "add --gres=gpu:1, or choose a partition for CPU jobs",
    fix = { field = "gpus_per_node", value = 1, told = "given 1 GPU a node" },
    code = INVALID_GRES,
  }
end

return rule
