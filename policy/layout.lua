-- What Slurm may give a job on each of its nodes. It places the job only after the policy has seen it,
-- so this works out the extremes, and how to narrow them.
local hostlist = require("hostlist")
local request = require("request")

local layout = {}

local ceil, floor, max, min, huge = math.ceil, math.floor, math.max, math.min, math.huge

---What a job has on one node.
---@class Share
---@field node 1
---@field cpu number
---@field gpu number
---@field whole number the node's memory

---@type Shape[]
local UNKNOWN = { { cpus = huge, memory = huge, gpus = huge, threads = 1, grain = 1, count = huge } }

---@param job Request
---@return number
local function gpus_on_each_node(job)
  return max(job.gpus_per_node or 0, (job.gpus_per_socket or 0) * (job.sockets_per_node or 1))
end

---@param job Request
---@return number? nil if each node has the same few
local function count_tasks(job)
  local by_gpu = job.tasks_per_gpu and job.gpus_per_job and job.tasks_per_gpu * job.gpus_per_job
  return job.tasks or by_gpu or nil
end

---@param job Request
---@param partition Partition
---@return boolean
local function takes_whole_nodes(job, partition)
  return partition.shapes[1] ~= nil and (job.exclusive or partition.exclusive)
end

---@param job Request
---@param partition Partition
---@return number
local function fewest_nodes(job, partition)
  return max(job.min_nodes or 1, job.named_nodes, partition.defaults.min_nodes or 1)
end

---Slurm may give a job the top of its range of nodes, and with no range, one for each task.
---@param job Request
---@param partition Partition
---@return number
local function most_nodes(job, partition)
  local tasks = count_tasks(job)
  local most = tasks and ceil(tasks / (job.tasks_per_node or job.tasks_per_gpu or 1))
  if job.gpus_per_job then
    most = min(most or huge, ceil(job.gpus_per_job / max(gpus_on_each_node(job), 1)))
  end
  most = job.max_nodes and min(job.max_nodes, most or huge) or most or 1
  return max(min(most, partition.node_count > 0 and partition.node_count or huge), fewest_nodes(job, partition))
end

---@param job Request
---@param partition Partition
---@return number the CPUs that come with each GPU
local function cpus_by_gpu(job, partition)
  return job.cpus_per_gpu or (not job.cpus_per_task and partition.defaults.cpus_per_gpu) or 0
end

---@param job Request
---@param partition Partition
---@param shape Shape
---@param tasks number
---@param gpus number
---@return Share
local function share_of(job, partition, shape, tasks, gpus)
  gpus = max(gpus, (job.gpus_per_task or 0) * tasks, gpus_on_each_node(job))
  if job.tasks_per_gpu then
    gpus = gpus_on_each_node(job) > 0 and gpus or ceil(tasks / job.tasks_per_gpu)
    tasks = gpus * job.tasks_per_gpu
  end
  local threads = min(shape.threads, job.threads_per_core or huge)
  local per_task = job.cpus_per_task or 1
  per_task = job.one_task_per_core and ceil(per_task / threads) * threads or per_task
  local cpus = max(tasks * per_task, job.cpus_per_node or 1, gpus * cpus_by_gpu(job, partition))
  local grain = ceil(shape.grain / shape.threads * threads)
  return { node = 1, cpu = ceil(cpus / grain) * grain, gpu = gpus, whole = shape.memory }
end

---How many of the job's tasks a node holds.
---@param job Request
---@param shape Shape
---@param memory_per_cpu number?
---@return number
local function room_on(job, shape, memory_per_cpu)
  local cpus = min(shape.cpus, shape.memory / (memory_per_cpu or 0))
  local by_gpu = job.gpus_per_task and shape.gpus / job.gpus_per_task
    or (job.tasks_per_gpu or huge) * max(shape.gpus, 1)
  local room = min(cpus / (job.cpus_per_task or 1), by_gpu, job.tasks_per_node or huge)
  return room < huge and floor(room) or room
end

---The fewest GPUs that each node of the job has.
---@param job Request
---@return number
function layout.least_gpus(job)
  return max(gpus_on_each_node(job), job.gpus_per_task or 0, job.asks_for_gpu and 1 or 0)
end

---The kinds of node that could take a part of the job. If none could, Slurm will say so.
---@param job Request
---@param partition Partition
---@return Shape[]
function layout.shapes(job, partition)
  local all = partition.shapes
  if not all[2] then
    return all[1] and all or UNKNOWN
  end
  local able, gpus = {}, layout.least_gpus(job)
  local cpus = max((job.cpus_per_task or 1) * (job.tasks_per_node or 1), job.cpus_per_node or 1)
  local wanted = job.gpu_type and "," .. job.gpu_type:lower() .. ","
  local named = job.nodelist and most_nodes(job, partition) <= job.named_nodes and hostlist.set(job.nodelist)
  for _, shape in ipairs(all) do
    local is_chosen = not named
    for name in pairs(named or {}) do
      is_chosen = is_chosen or shape.names[name]
    end
    is_chosen = is_chosen and (not wanted or shape.types:find(wanted, 1, true))
    if is_chosen and shape.gpus >= gpus and shape.cpus >= cpus and shape.memory >= (job.memory_per_node or 0) then
      able[#able + 1] = shape
    end
  end
  return able[1] and able or all
end

---The fullest and the emptiest that a node of the job can be, in CPUs and in GPUs.
---@param job Request
---@param partition Partition
---@param memory_per_cpu number? if given, a node is also full when its memory is
---@return Share[] the fullest first, on the first kind of node
function layout.shares(job, partition, memory_per_cpu)
  local shares, shapes = {}, layout.shapes(job, partition)
  if takes_whole_nodes(job, partition) then
    for index, shape in ipairs(shapes) do
      shares[index] = { node = 1, cpu = shape.cpus, gpu = shape.gpus, whole = shape.memory }
    end
    return shares
  end
  local tasks, gpus = count_tasks(job), not job.gpus_per_task and not job.gpus_per_node and job.gpus_per_job or nil
  local others, most_others = fewest_nodes(job, partition) - 1, most_nodes(job, partition) - 1
  local room, gpu_room = 1, 1
  for _, shape in ipairs((tasks or gpus) and shapes or {}) do
    room, gpu_room = max(room, room_on(job, shape, memory_per_cpu)), max(gpu_room, shape.gpus)
  end
  for _, shape in ipairs(shapes) do
    local most_tasks, fewest_tasks, most_gpus, fewest_gpus = job.tasks_per_node or 1, job.tasks_per_node or 1, 0, 0
    if tasks then
      fewest_tasks = most_others == 0 and tasks or max(1, min(room, tasks - most_others * room))
      most_tasks = max(fewest_tasks, min(tasks - others, room_on(job, shape, memory_per_cpu)))
    end
    if gpus then
      fewest_gpus = most_others == 0 and gpus or max(1, gpus - most_others * gpu_room)
      most_gpus = max(fewest_gpus, min(gpus - others, shape.gpus > 0 and shape.gpus or huge))
    end
    shares[#shares + 1] = share_of(job, partition, shape, most_tasks, most_gpus)
    if fewest_tasks < most_tasks or fewest_gpus < most_gpus then
      shares[#shares + 1] = share_of(job, partition, shape, most_tasks, fewest_gpus)
      shares[#shares + 1] = share_of(job, partition, shape, fewest_tasks, most_gpus)
      shares[#shares + 1] = share_of(job, partition, shape, fewest_tasks, fewest_gpus)
    end
  end
  return shares
end

---@param job Request
---@param partition Partition
---@param memory_per_cpu number?
---@param choose fun(a: number, b: number): number between the room on two kinds of node
---@return number the fewest nodes that hold the job's tasks and GPUs
local function nodes_needed(job, partition, memory_per_cpu, choose)
  local tasks, room, gpu_room = count_tasks(job) or 1, 1, 1
  if tasks == 1 and (job.gpus_per_job or 1) == 1 then
    return fewest_nodes(job, partition)
  end
  for index, shape in ipairs(layout.shapes(job, partition)) do
    local holds, has = max(room_on(job, shape, memory_per_cpu), 1), max(shape.gpus, 1)
    room, gpu_room = index == 1 and holds or choose(room, holds), index == 1 and has or choose(gpu_room, has)
  end
  return max(fewest_nodes(job, partition), ceil(tasks / room), ceil((job.gpus_per_job or 0) / gpu_room))
end

---What the job asks for in all, on its fewest nodes.
---@param job Request
---@param partition Partition
---@return number nodes
---@return number CPUs
---@return number GPUs
function layout.size(job, partition)
  local nodes = nodes_needed(job, partition, job.memory_per_cpu, max)
  nodes = max(min(nodes, job.max_nodes or huge), fewest_nodes(job, partition))
  local gpus = max(job.gpus_per_job or 0, gpus_on_each_node(job) * nodes)
  local tasks = job.tasks
    or (job.tasks_per_gpu and max(gpus, 1) * job.tasks_per_gpu)
    or (job.gpus_per_task and gpus > 0 and ceil(gpus / job.gpus_per_task))
    or (job.tasks_per_node or 1) * nodes
  gpus = max(gpus, (job.gpus_per_task or 0) * tasks, job.tasks_per_gpu and ceil(tasks / job.tasks_per_gpu) or 0)
  local cpus = max(tasks * (job.cpus_per_task or 1), (job.cpus_per_node or 1) * nodes)
  return nodes, max(cpus, gpus * cpus_by_gpu(job, partition)), gpus
end

---The job spread evenly over its fewest nodes, if that leaves Slurm less choice and can still run.
---@param job Request
---@param partition Partition
---@param memory_per_cpu number?
---@return Request? the job as it would be
---@return Fix?
function layout.pinned(job, partition, memory_per_cpu)
  local tasks, shapes, gpus = count_tasks(job), layout.shapes(job, partition), job.gpus_per_job or 0
  -- A constraint may leave the job only the smallest kind of node.
  local choose = (request.asked(job, "features") or request.asked(job, "exc_nodes")) and min or max
  local nodes = nodes_needed(job, partition, memory_per_cpu, choose)
  local also, told = { min_nodes = nodes }, ("kept to %.0f node%s"):format(nodes, nodes == 1 and "" or "s")
  local options = ("--nodes=%.0f"):format(nodes)
  if nodes > 1 and job.tasks and not job.tasks_per_node and not job.tasks_per_gpu and not job.gpus_per_task then
    also.tasks_per_node = ceil(tasks / nodes)
    options = ("%s --ntasks-per-node=%.0f"):format(options, also.tasks_per_node)
    told = ("%s, with at most %.0f tasks on each"):format(told, also.tasks_per_node)
  end
  local able = 0
  for _, shape in ipairs(shapes) do
    local holds = room_on(job, shape, memory_per_cpu) * nodes >= (tasks or 1) and shape.gpus * nodes >= gpus
    able = able + (holds and shape.count or 0)
  end
  if able < nodes or nodes > (job.max_nodes or huge) or (nodes == job.max_nodes and not also.tasks_per_node) then
    return nil
  end
  local pinned = setmetatable(
    { min_nodes = nodes, max_nodes = nodes, tasks_per_node = also.tasks_per_node },
    { __index = job }
  )
  return pinned, { field = "max_nodes", value = nodes, also = also, told = told, options = options }
end

---Whether the job gets a GPU, or part of one, in any way. A whole node comes with its GPUs.
---@param job Request
---@param partition Partition
---@return boolean
function layout.uses_gpu(job, partition)
  return job.asks_for_gpu or (takes_whole_nodes(job, partition) and partition.most_gpus > 0) or false
end

---The most GPUs that the job can get, on all of its nodes.
---@param job Request
---@param partition Partition
---@return number
function layout.all_gpus(job, partition)
  local each = gpus_on_each_node(job)
  for _, shape in ipairs(takes_whole_nodes(job, partition) and layout.shapes(job, partition) or {}) do
    each = max(each, shape.gpus)
  end
  local nodes = most_nodes(job, partition)
  local tasks = count_tasks(job) or (job.tasks_per_node or 1) * nodes
  local shared_out = job.tasks_per_gpu and ceil(tasks / job.tasks_per_gpu) or 0
  return max(job.gpus_per_job or 0, each * nodes, (job.gpus_per_task or 0) * tasks, shared_out)
end

layout.most_nodes, layout.room_on = most_nodes, room_on

return layout
