-- A job should ask for memory, and may not ask for more than the maxima.
local layout = require("layout")
local text = require("text")

local INVALID_MEMORY = 2044

---@type Rule
local rule = { name = "memory", defaults = { action = "warn" } }

-- Memory is both asked for and limited in these three ways.
local UNITS = {
  { name = "node", noun = "a node", field = "memory_per_node", option = "--mem", key = "max_per_node" },
  { name = "cpu", noun = "a CPU", field = "memory_per_cpu", option = "--mem-per-cpu", key = "max_per_cpu" },
  { name = "gpu", noun = "a GPU", field = "memory_per_gpu", option = "--mem-per-gpu", key = "max_per_gpu" },
}
local NODE, CPU = UNITS[1], UNITS[2]

---How many of each unit the job has on its fullest node.
---@param job Request
---@param partition Partition
---@param memory_per_cpu number?
---@return table<string, number>
local function count_units(job, partition, memory_per_cpu)
  local cpus, gpus = layout.fullest_node(job, partition, memory_per_cpu)
  return { node = 1, cpu = cpus, gpu = gpus }
end

---The most memory that the job may have on a node, and the unit whose maximum says so.
---@param settings table
---@param counts table<string, number>
---@return number
---@return table?
local function allowance(settings, counts)
  local most, tightest = math.huge, nil
  for _, unit in ipairs(UNITS) do
    local maximum, count = settings[unit.key], counts[unit.name]
    if maximum and count > 0 and maximum * count < most then
      most, tightest = maximum * count, unit
    end
  end
  return most, tightest
end

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
local function check_missing(job, settings, partition)
  if settings.action == "off" or job.is_update then
    return nil
  end
  local finding = {
    action = settings.action,
    problem = "a job should say how much memory it needs, and this one does not",
    remedy = "add --mem=SIZE, --mem-per-cpu=SIZE or --mem-per-gpu=SIZE",
    code = INVALID_MEMORY,
  }
  if settings.default then
    local size = math.min(settings.default, (allowance(settings, count_units(job, partition))))
    finding.remedy = "add --mem=" .. text.size(size) .. ", or the size that it needs"
    finding.fix = { field = NODE.field, value = size, told = "given " .. text.size(size) .. " a node" }
  end
  return finding
end

---@param job Request
---@param settings table
---@param partition Partition
---@param asked_in table the unit of the request
---@return Finding?
local function check_maxima(job, settings, partition, asked_in)
  local asked = job[asked_in.field]
  local whole_node = asked == 0
  local counts = count_units(job, partition, asked_in == CPU and not whole_node and asked or nil)
  local on_node = asked * counts[asked_in.name]
  if whole_node then
    on_node = partition.largest and partition.largest.memory or math.huge
  end
  local most, broken = allowance(settings, counts)
  if on_node <= most then
    return nil
  end

  local what = asked_in.option .. "=" .. (whole_node and "0" or text.size(asked))
  if whole_node then
    what = what .. ", the whole node"
  end
  if on_node < math.huge and (whole_node or broken ~= asked_in) then
    what = ("%s, which is %s for %s"):format(what, text.size(on_node / counts[broken.name]), broken.noun)
  end
  -- With less memory for each CPU more of them fit on a node, so count again.
  counts = count_units(job, partition)
  local unit = whole_node and NODE or asked_in
  local size = math.max(1, math.floor(allowance(settings, counts) / counts[unit.name]))
  return {
    action = "reject",
    key = broken.key,
    problem = ("the most for %s is %s, and this job asks for %s"):format(
      broken.noun,
      text.size(settings[broken.key]),
      what
    ),
    remedy = ("use %s=%s or less"):format(unit.option, text.size(size)),
    route = settings.overflow_partition or nil,
    code = INVALID_MEMORY,
  }
end

---@param job Request
---@param settings table
---@param partition Partition
---@return Finding?
function rule.check(job, settings, partition)
  if not (job.memory_per_node or job.memory_per_cpu or job.memory_per_gpu) then
    return check_missing(job, settings, partition)
  end
  if not (settings.max_per_node or settings.max_per_cpu or settings.max_per_gpu) then
    return nil
  end
  for _, unit in ipairs(UNITS) do
    local finding = job[unit.field] and check_maxima(job, settings, partition, unit)
    if finding then
      return finding
    end
  end
  return nil
end

---@param settings table
---@param exists fun(partition: string): boolean
---@return table<string, string>
function rule.review(settings, exists)
  local doubts = {}
  if settings.action == "fix" and not settings.default then
    doubts.action = "there is no memory.default to give, so 'fix' only warns"
  end
  if settings.overflow_partition and not exists(settings.overflow_partition) then
    doubts.overflow_partition = ("the cluster has no partition '%s'"):format(settings.overflow_partition)
  end
  return doubts
end

return rule
