-- The three ways in which memory is asked for and limited.
local text = require("text")

local memory = {}

---@class MemoryUnit
---@field name "node"|"cpu"|"gpu" the field of a Share that counts it
---@field noun string
---@field field string of a Request
---@field option string
---@field key string the setting of its maximum

---@type MemoryUnit[]
memory.UNITS = {
  { name = "node", noun = "a node", field = "memory_per_node", option = "--mem", key = "max_per_node" },
  { name = "cpu", noun = "a CPU", field = "memory_per_cpu", option = "--mem-per-cpu", key = "max_per_cpu" },
  { name = "gpu", noun = "a GPU", field = "memory_per_gpu", option = "--mem-per-gpu", key = "max_per_gpu" },
}
memory.NODE, memory.CPU, memory.GPU = memory.UNITS[1], memory.UNITS[2], memory.UNITS[3]
memory.INVALID = 2044

---@param job Request
---@return MemoryUnit?
function memory.asked_in(job)
  return job.memory_per_node and memory.NODE or job.memory_per_cpu and memory.CPU or job.memory_per_gpu and memory.GPU
end

---What Slurm gives a job that asks for none.
---@param job Request
---@param partition Partition
---@return MemoryUnit? nil for the whole node
---@return number?
function memory.slurm_default(job, partition)
  local defaults = partition.defaults
  local unit = defaults.memory_per_gpu and job.asks_for_gpu and memory.GPU
    or defaults.memory_per_cpu and memory.CPU
    or defaults.memory_per_node and memory.NODE
  return unit or nil, unit and defaults[unit.field]
end

---@param unit MemoryUnit
---@param size number
---@return Fix
function memory.fix(unit, size)
  return { field = unit.field, value = size, is_memory = true, told = "given " .. text.size(size) .. " " .. unit.noun }
end

---The largest size in that unit that is within the maxima on each of the nodes.
---@param settings table
---@param shares Share[]
---@param unit MemoryUnit
---@return number
---@return MemoryUnit? the one whose maximum says so
---@return Share? where it does
function memory.allowance(settings, shares, unit)
  local most, tightest, place = math.huge, nil, nil
  for _, limited in ipairs(memory.UNITS) do
    local maximum = settings[limited.key]
    for index = 1, maximum and #shares or 0 do
      local share = shares[index]
      local size = share[limited.name] > 0 and maximum * share[limited.name] / share[unit.name]
      if size and size < most then
        most, tightest, place = size, limited, share
      end
    end
  end
  return most, tightest, place
end

return memory
