-- How many GPUs one job may have. A request above that is never shrunk.
local layout = require("layout")
local text = require("text")

local INVALID_GRES = 2072

---@type Rule
local rule = { name = "gpu", defaults = {}, needs = "max_per_job" }

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  local most, asked = settings.max_per_job, layout.all_gpus(job, partition)
  if asked <= most then
    return nil
  end
  local pinned, fix = layout.pinned(job, partition, job.memory_per_cpu)
  local is_enough = pinned and layout.all_gpus(pinned, partition) <= most
  local remedy = ("use --gpus=%s or fewer%s"):format(text.number(most), job.exclusive and ", without --exclusive" or "")
  -- A range of nodes that the user typed is theirs to narrow.
  if is_enough then
    remedy = job.max_nodes and remedy .. ", or " .. fix.options or "use " .. fix.options
  end
  return {
    action = is_enough and not job.max_nodes and "fix" or "reject",
    fix = fix,
    excess = asked,
    asked = text.number(asked) .. " GPUs",
    key = "max_per_job",
    problem = ("the most GPUs for a job is %s, and this one can get %s"):format(text.number(most), text.number(asked)),
    remedy = remedy,
    code = INVALID_GRES,
  }
end

return rule
