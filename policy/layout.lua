-- What a job takes of its fullest node. Slurm places a job only later, so this assumes an even
-- spread over the fewest nodes that were asked for, and more nodes only once those are full.
local layout = {}

local ceil, floor, max, min = math.ceil, math.floor, math.max, math.min

---@param job Request
---@param total number of tasks or GPUs
---@param room number how many of them one node holds
---@return number
local function on_one_node(job, total, room)
  local spread = min(ceil(total / (job.min_nodes or 1)), max(room, 1))
  return job.max_nodes and max(spread, ceil(total / job.max_nodes)) or spread
end

---@param job Request
---@return number
local function gpus_on_each_node(job)
  return max(job.gpus_per_node or 0, (job.gpus_per_socket or 0) * (job.sockets_per_node or 1))
end

---@param job Request
---@return number
local function count_tasks(job)
  local nodes = job.min_nodes or 1
  local gpus = job.gpus_per_job or gpus_on_each_node(job) * nodes
  local tasks = job.tasks or max((job.tasks_per_node or 1) * nodes, (job.tasks_per_gpu or 0) * gpus)
  return max(tasks, floor((job.cpus or 1) / (job.cpus_per_task or 1)))
end

---@param job Request
---@param partition Partition
---@param memory_per_cpu number? if given, a node is also full when its memory is
---@return number cpus
---@return number gpus
function layout.fullest_node(job, partition, memory_per_cpu)
  local node = partition.largest
  if node and (job.exclusive or partition.exclusive) then
    return node.cpus, node.gpus
  end
  local cpus_per_task = job.cpus_per_task or 1
  local task_room, gpu_room = job.tasks_per_node or math.huge, math.huge
  if node and node.gpus > 0 then
    gpu_room = node.gpus
  end
  if node and not job.tasks_per_node then
    local cpu_room = memory_per_cpu and min(node.cpus, node.memory / memory_per_cpu) or node.cpus
    task_room = floor(min(cpu_room / cpus_per_task, gpu_room / (job.gpus_per_task or 0)))
  end
  local tasks = on_one_node(job, count_tasks(job), task_room)
  local gpus = max(gpus_on_each_node(job), (job.gpus_per_task or 0) * tasks)
  if gpus == 0 and job.gpus_per_job then
    gpus = on_one_node(job, job.gpus_per_job, gpu_room)
  elseif gpus == 0 and job.tasks_per_gpu then
    gpus = min(ceil(tasks / job.tasks_per_gpu), gpu_room)
  end
  return max(tasks * cpus_per_task, job.cpus_per_node or 1, gpus * (job.cpus_per_gpu or 0)), gpus
end

---@param job Request
---@return boolean
function layout.asks_for_gpu(job)
  local counted = job.gpus_per_job or job.gpus_per_task or job.tasks_per_gpu
  return gpus_on_each_node(job) > 0 or counted ~= nil or job.shares_gpu
end

---Whether the job gets a GPU, or part of one, in any way. A whole node comes with its GPUs.
---@param job Request
---@param partition Partition
---@return boolean
function layout.uses_gpu(job, partition)
  local whole_nodes = (job.exclusive or partition.exclusive) and partition.largest
  return layout.asks_for_gpu(job) or (whole_nodes and whole_nodes.gpus > 0) or false
end

---The most GPUs that the job can get, on all of its nodes.
---@param job Request
---@param partition Partition
---@return number
function layout.all_gpus(job, partition)
  local tasks = count_tasks(job)
  local node = partition.largest
  local each = node and (job.exclusive or partition.exclusive) and node.gpus or gpus_on_each_node(job)
  -- Slurm may give a job the top of its range of nodes, and with no range, as many as it needs.
  local per_node = job.tasks_per_node or (node and max(1, floor(node.cpus / (job.cpus_per_task or 1)))) or tasks
  local nodes = job.max_nodes or max(job.min_nodes or 1, job.named_nodes, ceil(tasks / per_node))
  if not job.tasks then
    tasks = max(tasks, (job.tasks_per_node or 1) * nodes)
  end
  local shared_out = job.tasks_per_gpu and ceil(tasks / job.tasks_per_gpu) or 0
  return max(job.gpus_per_job or 0, each * nodes, (job.gpus_per_task or 0) * tasks, shared_out)
end

return layout
