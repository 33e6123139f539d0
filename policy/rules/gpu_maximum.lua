-- How many GPUs one job may have. A request above that is never shrunk.
local layout = require("layout")
local text = require("text")

local INVALID_GRES = 2072

---@type Rule
local rule = { name = "gpu", defaults = {}, needs = "max_per_job" }

---Parts of a heterogeneous job count together if the same setting limits them.
---@param job Request
---@param settings table
---@param partition Partition
---@param name string
---@return number
local function gpus_of_earlier_parts(job, settings, partition, name)
  local sum, scope = 0, settings.set_in.max_per_job
  for _, part in ipairs(job.earlier_parts or {}) do
    local most = 0
    for place, gpus in pairs(part) do
      local own = partition.all[place].settings
      local is_apart = scope == "partition" or (scope == "site" and own and own["gpu.max_per_job"] ~= nil)
      most = (place == name or not is_apart) and math.max(most, gpus) or most
    end
    sum = sum + most
  end
  return sum
end

---@param job Request
---@param settings table
---@param partition Partition
---@param name string
---@return Finding?
function rule.check(job, settings, partition, name)
  local most, own = settings.max_per_job, layout.all_gpus(job, partition)
  if job.part and job.before and own > layout.all_gpus(job.before, partition) then
    return {
      action = "reject",
      key = "max_per_job",
      excess = { math.huge },
      problem = "an update does not show the other parts of a heterogeneous job, so it may not add GPUs",
      remedy = "submit the job again",
      code = INVALID_GRES,
    }
  end
  local others = job.part and own > 0 and gpus_of_earlier_parts(job, settings, partition, name) or 0
  local asked = own + others
  if asked <= most then
    return nil
  end
  local pinned, fix = layout.pinned(job, partition, job.memory_per_cpu)
  local is_enough = pinned and layout.all_gpus(pinned, partition) + others <= most
  local remedy = ("use --gpus=%s or fewer%s"):format(text.number(most), job.exclusive and ", without --exclusive" or "")
  remedy = others > 0 and ("ask for at most %s in all of its parts together"):format(text.number(most)) or remedy
  -- A range of nodes that the user typed is theirs to narrow.
  if is_enough then
    remedy = job.max_nodes and remedy .. ", or " .. fix.options or "use " .. fix.options
  end
  return {
    action = is_enough and not job.max_nodes and "fix" or "reject",
    fix = fix,
    excess = { asked },
    asked = text.number(asked) .. " GPUs",
    key = "max_per_job",
    problem = ("the most GPUs for a job is %s, and this one can get %s"):format(text.number(most), text.number(asked)),
    remedy = remedy,
    code = INVALID_GRES,
  }
end

return rule
