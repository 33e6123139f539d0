-- Which of a partition's nodes have GPUs that suit a job.
local hostlist = require("hostlist")
local text = require("text")

local gpu_fit = {}

---@class GpuNeed
---@field archs string[] canonical names; any one will do
---@field memory number? in megabytes
---@field type string? the GRES type that the job names

---Nodes, by how their GPUs suit a need.
---@class Sorting
---@field fit string[]
---@field mixed string[] some of their GPUs fit
---@field unknown string[]
---@field unfit string[]
---@field mixed_type string? a GRES type that fits on mixed nodes
---@field models string[] all that were looked at

---@param gpu Gres
---@param need GpuNeed
---@return boolean? nil if it cannot be told
local function suits(gpu, need)
  if need.memory and gpu.memory > 0 and gpu.memory < need.memory then
    return false
  end
  local verdict = true
  if need.archs[1] then
    -- A name such as rtx6000 may stand for several chips. It counts only if they agree.
    local running = 0
    for _, chip in ipairs(gpu.chips) do
      for _, arch in ipairs(need.archs) do
        if chip.runs[arch] then
          running = running + 1
          break
        end
      end
    end
    if gpu.chips[1] and running == 0 then
      return false
    end
    verdict = gpu.chips[1] ~= nil and running == #gpu.chips
  end
  return (verdict and not (need.memory and gpu.memory == 0)) or nil
end

---@param gpu Gres
---@return string
local function describe(gpu)
  local facts = {}
  facts[#facts + 1] = #gpu.chips == 1 and gpu.chips[1].name or nil
  facts[#facts + 1] = gpu.memory > 0 and text.size(gpu.memory) or nil
  local name = gpu.model ~= "" and gpu.model or (gpu.type ~= "" and gpu.type or "an unnamed GPU")
  return facts[1] and ("%s (%s)"):format(name, table.concat(facts, ", ")) or name
end

---@param group NodeGroup
---@param need GpuNeed
---@param sorting Sorting
---@return string? the field of the sorting for these nodes; nil if they have no such GPU
local function classify(group, need, sorting)
  local total, fitting, unfit, fitting_type = 0, 0, 0, nil
  for _, gpu in ipairs(group.gres) do
    if gpu.name == "gpu" and (not need.type or gpu.type:lower() == need.type) then
      local verdict = suits(gpu, need)
      total, fitting, unfit = total + 1, fitting + (verdict and 1 or 0), unfit + (verdict == false and 1 or 0)
      fitting_type = fitting_type or (verdict and gpu.type or nil)
      text.add_once(sorting.models, describe(gpu))
    end
  end
  if fitting > 0 and fitting < total then
    sorting.mixed_type = sorting.mixed_type or fitting_type
    return fitting_type == sorting.mixed_type and "mixed" or "unfit"
  end
  return total > 0 and (fitting > 0 and "fit" or unfit == total and "unfit" or "unknown") or nil
end

---@param partition Partition
---@param need GpuNeed
---@param live string? Slurm's list of the partition's nodes now
---@return Sorting
function gpu_fit.sort(partition, need, live)
  -- Slurm refuses a job that excludes a node which has been removed since the install.
  local exists = live and live ~= "ALL" and hostlist.set(live) or nil
  local sorting = { fit = {}, mixed = {}, unknown = {}, unfit = {}, models = {} }
  for _, group in ipairs(partition.nodes) do
    local list = sorting[classify(group, need, sorting) or ""]
    for _, name in ipairs(list and group.names or {}) do
      list[#list + 1] = (not exists or exists[name]) and name or nil
    end
  end
  return sorting
end

return gpu_fit
