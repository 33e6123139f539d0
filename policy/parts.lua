-- slurmctld shows the hook each part of a heterogeneous job alone, so the earlier ones are remembered.
local layout = require("layout")

local parts = {}

local KEPT_FOR = 60 -- seconds; the parts come in one request

---@type table<string, {time: number}> by sender; each also lists its parts
local recent = {}

---@param job Request
---@return string
local function sender(job)
  return (job.uid or "") .. " " .. (job.job_desc.alloc_node or "")
end

---@param job Request a part
---@return table<string, number>[] the GPUs that each earlier part can get, by partition
function parts.before(job)
  local earlier, known = {}, recent[sender(job)] or {}
  for index = 1, job.part do
    earlier[#earlier + 1] = known[index]
  end
  return earlier
end

---@param policy Policy
---@param job Request a part, as it has been accepted
function parts.remember(policy, job)
  local now, gpus = os.time(), {}
  for key, known in pairs(recent) do
    recent[key] = now - known.time < KEPT_FOR and known or nil
  end
  for _, name in ipairs(job.partitions) do
    gpus[name] = layout.all_gpus(job, policy.partitions[name])
  end
  local known = recent[sender(job)] or {}
  recent[sender(job)], known.time, known[math.floor(job.part) + 1] = known, now, gpus
end

return parts
