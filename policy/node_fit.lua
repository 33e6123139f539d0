-- Whether a partition's nodes could ever hold a job. Where that cannot be told, they could.
local hostlist = require("hostlist")
local layout = require("layout")
local request = require("request")
local tres = require("tres")

local node_fit = {}

---@param features string a node's, each between commas
---@param constraint string
---@return boolean
local function has_features(features, constraint)
  local is_any = constraint:find("|", 1, true)
  if constraint:find("[%[(*]") or (is_any and constraint:find("[&,]")) then
    return true
  end
  for name in constraint:gmatch("[^&|,]+") do
    local is_there = features:find("," .. name .. ",", 1, true) ~= nil
    if is_there == (is_any ~= nil) then
      return is_there
    end
  end
  return not is_any
end

---@param group NodeGroup
---@param name string
---@param kind string?
---@return number
local function count_gres(group, name, kind)
  local count = 0
  for _, gres in ipairs(group.gres) do
    count = count + (gres.name == name and (not kind or gres.type:lower() == kind) and gres.count or 0)
  end
  return count
end

---@param job Request
---@param group NodeGroup
---@param shape Shape
---@return number how many of the job's tasks each of those nodes holds
local function room_in(job, group, shape)
  local constraint, gres = request.asked(job, "features"), request.asked(job, "tres_per_node")
  for item in (gres or ""):gmatch("[^,]+") do
    local name, count = tres.parse(item)
    if count > count_gres(group, name) then
      return 0
    end
  end
  local fits = (not constraint or has_features(group.features or ",", constraint))
    and (job.memory_per_node or 0) <= shape.memory
    and (request.tmp_disk(job) or 0) <= group.tmp_disk
    and (job.cpus_per_node or 1) <= shape.cpus
    and (job.cpus_per_gpu or 0) * layout.least_gpus(job) <= shape.cpus
    and layout.least_gpus(job) <= shape.gpus
  local room = fits and layout.room_on(job, shape, job.memory_per_cpu) or 0
  return (job.tasks or room >= (job.tasks_per_node or 1)) and room or 0
end

---@param job Request
---@param partition Partition
---@return boolean
function node_fit.holds(job, partition)
  local reservation = job.reservation and slurm.reservations[job.reservation]
  local reserved = reservation and (reservation.node_list or "") ~= "" and hostlist.set(reservation.node_list)
  local named = job.nodelist and hostlist.set(job.nodelist)
  local excluded = hostlist.set(request.asked(job, "exc_nodes") or "")
  local nodes, tasks, gpus, most_tasks, most_gpus = 0, 0, 0, 0, 0
  for _, group in ipairs(partition.nodes) do
    local shape = { cpus = math.min(group.cpus, partition.defaults.max_cpus or math.huge), memory = group.memory }
    shape.gpus = count_gres(group, "gpu", job.gpu_type and job.gpu_type:lower())
    shape.gpus = math.min(shape.gpus, math.floor(shape.memory / math.max(job.memory_per_gpu or 1, 1)))
    local room = room_in(job, group, shape)
    local count = room > 0 and #group.names or 0
    for _, name in ipairs(count > 0 and (named or reserved or next(excluded)) and group.names or {}) do
      count = count - ((excluded[name] or (reserved and not reserved[name])) and 1 or 0)
      if named then
        named[name] = nil
      end
    end
    if count > 0 then
      nodes, tasks, gpus = nodes + count, tasks + count * room, gpus + count * shape.gpus
      most_tasks, most_gpus = math.max(most_tasks, room), math.max(most_gpus, shape.gpus)
    end
  end
  local most_nodes = job.max_nodes or nodes
  return not (named and next(named))
    and nodes >= (job.min_nodes or 1)
    and math.min(tasks, most_tasks * most_nodes) >= (job.tasks or 1)
    and math.min(gpus, most_gpus * most_nodes) >= (job.gpus_per_job or 0)
end

return node_fit
