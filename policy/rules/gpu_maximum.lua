-- How many GPUs one job may have. A request above that is never shrunk.
local layout = require("layout")
local text = require("text")

local INVALID_GRES = 2072

---@type Rule
local rule = { name = "gpu", defaults = {} }

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  local most = settings.max_per_job
  local asked = most and layout.all_gpus(job, partition)
  if not most or asked <= most then
    return nil
  end
  return {
    action = "reject",
    key = "max_per_job",
    problem = ("the most GPUs for a job is %s, and this one can get %s"):format(text.number(most), text.number(asked)),
    remedy = ("use --gpus=%s or fewer%s"):format(text.number(most), job.exclusive and ", without --exclusive" or ""),
    code = INVALID_GRES,
  }
end

return rule
