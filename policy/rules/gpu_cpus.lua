-- A job that takes one GPU and all of a node's CPUs leaves the other GPUs of no use to anyone.
local layout = require("layout")
local limits = require("limits")
local text = require("text")

local INVALID_CPU_COUNT = 2069

---@type Rule
local rule = { name = "gpu", defaults = {}, needs = "max_cpus_per_gpu" }

---@param job Request
---@param partition Partition
---@param gpus number on each node
---@return number? the CPUs for each of them, on the node with the fewest; nil if the job can use all of a node's GPUs
local function on_whole_nodes(job, partition, gpus)
  local fewest = math.huge
  for _, shape in ipairs(layout.shapes(job, partition)) do
    if shape.gpus <= gpus or shape.cpus == math.huge then
      return nil
    end
    fewest = math.min(fewest, shape.cpus)
  end
  return fewest / gpus
end

---@param job Request
---@param settings table
---@param partition Partition
---@param name string
---@return Finding?
function rule.check(job, settings, partition, name)
  if not job.asks_for_gpu or job.shares_gpu or partition.exclusive then
    return nil
  end
  local most, nodes, cpus, gpus = settings.max_cpus_per_gpu, limits.size(job, partition, name)
  local each = cpus / gpus
  if job.exclusive then
    each = on_whole_nodes(job, partition, gpus / nodes) or 0
  end
  if each <= most then
    return nil
  end
  local asked = ("%.0f CPUs for %.0f GPU%s"):format(each * gpus, gpus, gpus == 1 and "" or "s")
  local finding = {
    action = "reject",
    key = "max_cpus_per_gpu",
    excess = { each },
    asked = asked,
    problem = ("the most CPUs for a GPU is %s, and this job gets %s"):format(text.number(most), asked),
    remedy = job.exclusive and "leave out --exclusive, or ask for all of a node's GPUs"
      or ("ask for at most %s CPUs, or for more GPUs"):format(text.number(most * gpus)),
    code = INVALID_CPU_COUNT,
  }
  if not job.exclusive and cpus > select(2, layout.size(job, partition)) then
    finding.remedy = "Slurm adds CPUs for memory above its MaxMemPerCPU, so ask for less memory, or for more GPUs"
  elseif not (job.exclusive or job.cpus_per_gpu or job.cpus_per_task) and each == partition.defaults.cpus_per_gpu then
    finding.action, finding.remedy = "fix", "use --cpus-per-gpu=" .. text.number(most)
    finding.fix = { field = "cpus_per_gpu", value = most, told = "given " .. text.number(most) .. " CPUs a GPU" }
  end
  return finding
end

return rule
