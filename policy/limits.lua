-- Slurm's own limits for a job in a partition, from slurm.conf and from slurmdbd.
local accounting = require("accounting")
local layout = require("layout")
local node_fit = require("node_fit")
local request = require("request")
local text = require("text")

local limits = {}

local huge, min, minutes, positive = math.huge, math.min, request.minutes, request.positive
local NOTHING = {}
local TAKES_JOBS, NEEDS_RESERVATION = 0x1, 0x10 -- in a partition's state, and in its flags

---Slurm's own default time there, and the longest with which a job ever starts.
---@param job Request
---@param partition Partition
---@param name string
---@return number
---@return number
function limits.times(job, partition, name)
  local live = job.part_list[name] or NOTHING
  local most = not accounting.lifts_max_time(job, partition) and minutes(live.max_time) or huge
  local longest = min(most, accounting.limit(job, partition, "time"))
  local reservation = job.reservation and slurm.reservations[job.reservation]
  if reservation and reservation.end_time then
    local left = reservation.end_time - math.max(reservation.start_time, os.time())
    longest = min(longest, math.max(1, math.floor(left / 60) - 1))
  end
  return minutes(live.default_time) or most, longest
end

---@param job Request
---@param partition Partition
---@param name string
---@return number the most for a node
---@return number MaxMemPerCPU
function limits.memory(job, partition, name)
  local live = job.part_list[name] or NOTHING
  local per_node = min(positive(live.max_mem_per_node) or huge, accounting.limit(job, partition, "memory_per_node"))
  return per_node, positive(live.max_mem_per_cpu) or partition.defaults.max_memory_per_cpu or huge
end

---As layout.size, with the CPUs that Slurm adds to a job that is above MaxMemPerCPU.
---@param job Request
---@param partition Partition
---@param name string
---@return number nodes
---@return number CPUs
---@return number GPUs
---@return number memory that the job asks for in all; 0 if it does not say
function limits.size(job, partition, name)
  local nodes, cpus, gpus = layout.size(job, partition)
  local most = positive((job.part_list[name] or NOTHING).max_mem_per_cpu) or partition.defaults.max_memory_per_cpu
  local per_node, per_cpu = job.memory_per_node or 0, job.memory_per_cpu or 0
  local memory = per_node * nodes + per_cpu * cpus + (job.memory_per_gpu or 0) * gpus
  cpus = most and math.max(cpus, cpus * math.ceil(per_cpu / most), nodes * math.ceil(per_node / most)) or cpus
  return nodes, cpus, gpus, memory
end

---@param allowed string? with commas
---@param denied string?
---@param names string[] any one counts
---@return boolean
local function admits(allowed, denied, names)
  local function lists(list)
    for _, name in ipairs(names) do
      if ("," .. (list or "") .. ","):lower():find("," .. name .. ",", 1, true) then
        return true
      end
    end
    return false
  end
  return (not allowed or allowed == "" or allowed:upper() == "ALL" or lists(allowed)) and not lists(denied)
end

---@param bits number?
---@param bit number
---@return boolean
local function has_bit(bits, bit)
  return (bits or 0) % (2 * bit) >= bit
end

local AMOUNTS = {
  { "nodes", "number of nodes" },
  { "cpus", "number of CPUs" },
  { "gpus", "number of GPUs" },
  { "memory", "amount of memory" },
}

---@param job Request
---@param live table Slurm's record of the partition
---@param known Accounting
---@param name string
---@return string?
local function closed_door(job, live, known, name)
  local qos, reservation = text.split(job.qos), job.reservation and slurm.reservations[job.reservation]
  local reserved_in = reservation and reservation.partition ~= "" and reservation.partition or name
  local own_qos = known.needs_association and job.association.allowed_qos or nil
  if not has_bit(live.state_up or TAKES_JOBS, TAKES_JOBS) then
    return "it takes no new jobs"
  elseif reserved_in ~= name or (not reservation and has_bit(live.flags, NEEDS_RESERVATION)) then
    return "the job has no reservation there"
  elseif known.needs_association and job.association.only_by_partition then
    return "you have no association there"
  elseif not admits(live.allow_accounts, live.deny_accounts, job.accounts) then
    return "it does not admit the job's account"
  elseif qos[1] and not (admits(live.allow_qos, live.deny_qos, qos) and admits(own_qos, nil, qos)) then
    return "it does not admit the job's QOS"
  end
  return nil
end

---Why Slurm would refuse the job in a partition, or never start it. What is not certain is no obstacle,
---and neither is a partition that is down, since it keeps its jobs for later.
---@param job Request
---@param partition Partition
---@param name string
---@return string?
function limits.obstacle(job, partition, name)
  local live = job.part_list[name]
  if not live then
    return "it is not open to you"
  end
  accounting.place(partition.accounting, job, name)
  local closed = closed_door(job, live, partition.accounting, name)
  if closed then
    return closed
  end
  local _, longest = limits.times(job, partition, name)
  local nodes, cpus, gpus, memory = limits.size(job, partition, name)
  if (job.least_time or job.time or 0) > longest then
    return "its longest time is " .. text.time(longest)
  elseif nodes > (positive(live.max_nodes) or huge) or nodes > (job.max_nodes or huge) then
    return "it does not allow that number of nodes"
  elseif memory / nodes > limits.memory(job, partition, name) then
    return "it does not allow that amount of memory"
  end
  for index, amount in ipairs({ nodes, cpus, gpus, memory }) do
    local key, noun = AMOUNTS[index][1], AMOUNTS[index][2]
    local most = accounting.limit(job, partition, key .. "_per_node") * nodes
    most = min(most, accounting.limit(job, partition, key))
    local least = accounting.limit(job, partition, "least_" .. key)
    local is_told = not (job.exclusive or partition.exclusive or (key == "memory" and amount == 0))
    if amount > most or (is_told and amount < least and least < huge) then
      return "it does not allow that " .. noun
    end
  end
  -- The script may not know all of the nodes yet.
  local is_known = (live.total_nodes or huge) <= partition.node_count
  return is_known and not node_fit.holds(job, partition) and "its nodes do not have what the job asks for" or nil
end

return limits
