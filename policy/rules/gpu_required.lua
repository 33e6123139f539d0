-- A job in a GPU partition must use a GPU.
local accounting = require("accounting")
local layout = require("layout")

local INVALID_GRES = 2072

---@type Rule
local rule = { name = "gpu", defaults = {}, needs = "required" }

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  if settings.action == "off" or layout.uses_gpu(job, partition) then
    return nil
  end
  local nodes = job.min_nodes or 1
  local can_have = (partition.most_gpus > 0 or not partition.nodes[1])
    and accounting.limit(job, partition, "gpus") >= nodes
  return {
    action = (can_have or settings.action == "warn") and settings.action or "reject",
    asked = "no GPU",
    key = "required",
    problem = "a job here needs at least 1 GPU, and this one asks for none",
    remedy = "add --gres=gpu:1, or choose a partition for CPU jobs",
    fix = { field = "gpus_per_node", value = 1, told = "given 1 GPU a node" },
    code = INVALID_GRES,
  }
end

return rule
