-- The table `job` that a site's rule gets. It is the same on every release of Slurm, and cannot be changed.
local groups = require("groups")
local layout = require("layout")
local memory = require("memory")
local request = require("request")

local view = {}

view.FIELDS = {
  "user",
  "groups",
  "account",
  "qos",
  "partition",
  "name",
  "work_dir",
  "nodes",
  "cpus",
  "gpus",
  "gpu_type",
  "memory_per_node",
  "minutes",
  "array_size",
  "interactive",
  "exclusive",
  "all_memory",
  "names_nodes",
  "names_account",
  "names_partition",
  "names_qos",
}

---@type table<string, true>
view.IS_FIELD = {}
for _, field in ipairs(view.FIELDS) do
  view.IS_FIELD[field] = true
end

---@param field any
---@return string
function view.unknown(field)
  return ("a job has no field '%s'; it has %s"):format(tostring(field), table.concat(view.FIELDS, ", "))
end

view.READ_ONLY = "a rule cannot change job; return fix({ ... }, text) instead"

---@param job Request
---@param partition Partition
---@param cpus number on a node
---@param gpus number on a node
---@return number what the job asks for, or else gets from Slurm
local function memory_per_node(job, partition, cpus, gpus)
  local unit = memory.asked_in(job)
  local size = unit and job[unit.field]
  if not unit then
    unit, size = memory.slurm_default(job, partition)
  end
  if (size or 0) > 0 then
    return size * math.ceil(unit == memory.CPU and cpus or unit == memory.GPU and gpus or 1)
  end
  local least = math.huge
  for _, shape in ipairs(layout.shapes(job, partition)) do
    least = math.min(least, shape.memory)
  end
  return least
end

---Slurm gives each number as a float, which Lua 5.3 would write into a message as "2.0".
---@param number number
---@return number
local function whole(number)
  return number < math.huge and math.floor(number) or number
end

-- Rules never run at the same time, so one table serves for all jobs.
local values, shown, place, known_groups = {}, nil, nil, nil
local NOTHING = {}
local IS_SIZE = { nodes = true, cpus = true, gpus = true, memory_per_node = true }

local function work_out_sizes()
  local nodes, cpus, gpus = layout.size(shown, place)
  gpus = gpus == 0 and shown.shares_gpu and nodes or gpus
  values.nodes, values.cpus, values.gpus = whole(nodes), whole(cpus), whole(gpus)
  values.memory_per_node = whole(memory_per_node(shown, place, cpus / nodes, gpus / nodes))
end

-- What takes time to work out waits until a rule reads it.
setmetatable(values, {
  __index = function(_, field)
    if IS_SIZE[field] then
      work_out_sizes()
      return values[field]
    elseif field == "groups" then
      local names, set = groups.of(known_groups, shown), {}
      for _, name in ipairs(names) do
        set[name] = true
      end
      return setmetatable(names, { __index = set })
    end
    return not view.IS_FIELD[field] and error(view.unknown(field), 2) or nil
  end,
})

view.job = setmetatable({}, {
  __index = values,
  __newindex = function()
    error(view.READ_ONLY, 2)
  end,
})

---Makes view.job show that job.
---@param job Request
---@param partition Partition
---@param name string the partition's
---@param known Groups?
function view.show(job, partition, name, known)
  -- A record does not show what was typed.
  local is_update, unnamed = job.is_update or false, job.unnamed or NOTHING
  shown, place, known_groups, job.is_in_view = job, partition, known, true
  values.user, values.account, values.qos, values.partition = job.user or job.uid, job.accounts[1], job.qos, name
  values.name, values.work_dir = request.asked(job, "name") or "", request.asked(job, "work_dir") or ""
  values.nodes, values.cpus, values.gpus, values.memory_per_node, values.gpu_type = nil, nil, nil, nil, job.gpu_type
  values.minutes, values.array_size = job.time and whole(job.time), whole(job.array_tasks or 0)
  values.interactive, values.exclusive = not job.is_batch, job.exclusive
  values.all_memory = job.memory_per_node == 0 or job.memory_per_cpu == 0
  values.names_nodes, values.names_partition = job.nodelist ~= nil, not job.implied_partition
  values.names_account = not unnamed.account and (is_update or job.named_account ~= nil or job.account_is_given == true)
  values.names_qos = not unnamed.qos and (is_update or job.named_qos ~= nil)
end

return view
