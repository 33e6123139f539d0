-- Each partition's nodes, worked out once from what `policy install` baked in.
local accounting = require("accounting")

local partitions = {}

---@class Site
---@field settings table<string, any> by dotted name, such as "memory.default"; false lifts one
---@field partitions table<string, table<string, any>> the same, for single partitions
---@field by_account table<string, table<string, any>>?
---@field by_qos table<string, table<string, any>>?
---@field accounting Accounting?
---@field cluster Cluster? nil if the controller could not be asked
---@field gres_prefix string? "gres:" before Slurm 23.11
---@field state_dir string? StateSaveLocation
---@field groups Groups? only if a rule or an exemption needs them
---@field site_script Source?
---@field rule_files Source[]?

---@alias Source {path: string, source: string}

---@class Cluster
---@field partitions table<string, {exclusive: boolean, qos: string?, defaults: SlurmDefaults?}>
---@field nodes NodeGroup[]

---What Slurm gives a job that does not say. Of the three sizes, the last that is set and applies holds.
---@class SlurmDefaults
---@field memory_per_node number?
---@field memory_per_cpu number?
---@field memory_per_gpu number?
---@field cpus_per_gpu number?
---@field max_memory_per_cpu number? MaxMemPerCPU
---@field min_nodes number? MinNodes
---@field max_cpus number? MaxCPUsPerNode

---Nodes that differ only in name. Sizes are in megabytes.
---@class NodeGroup
---@field names string[]
---@field partitions string[]
---@field cpus number
---@field memory number
---@field tmp_disk number
---@field gres Gres[]
---@field features string? each between commas
---@field threads number?
---@field grain number?

---@class Gres
---@field name string
---@field type string
---@field count number
---@field model string of a GPU; empty if unknown
---@field memory number the least that it has; 0 if unknown
---@field chips Chip[] what it may be

---@class Chip
---@field name string such as "sm_80"
---@field runs table<string, true> by canonical name

---The size of some nodes.
---@class Shape
---@field cpus number
---@field memory number
---@field gpus number
---@field threads number of a core
---@field grain number Slurm gives CPUs in multiples of this
---@field count number
---@field types string of its GPUs, each between commas
---@field names table<string, true>

---@class Partition
---@field all table<string, Partition> the cluster's
---@field models table<string, string> the chip of each GPU model and type on the cluster
---@field accounting Accounting
---@field placements table? what rules/placement.lua remembers
---@field settings table<string, any>? its own
---@field exclusive boolean every job gets whole nodes
---@field qos string?
---@field defaults SlurmDefaults
---@field nodes NodeGroup[]
---@field shapes Shape[] the one with the most CPUs first
---@field shape_by_key table<string, Shape>
---@field node_count number
---@field most_gpus number on a node
---@field most_gres table<string, number> on a node, by name
---@field largest_disk number? 0 if a node declares no TmpDisk

---@param partition Partition
---@param group NodeGroup
local function add_nodes(partition, group)
  local new = { memory = group.memory, gpus = 0, threads = group.threads or 1, grain = group.grain or 1, types = "," }
  new.cpus, new.count, new.names = math.min(group.cpus, partition.defaults.max_cpus or math.huge), 0, {}
  for _, gres in ipairs(group.gres) do
    partition.most_gres[gres.name] = math.max(partition.most_gres[gres.name] or 0, gres.count)
    if gres.name == "gpu" then
      new.gpus, new.types = new.gpus + gres.count, new.types .. gres.type:lower() .. ","
    end
  end
  partition.most_gpus = math.max(partition.most_gpus, new.gpus)
  local disk = partition.largest_disk
  partition.largest_disk = (disk == 0 or group.tmp_disk == 0) and 0 or math.max(disk or 0, group.tmp_disk)
  partition.node_count = partition.node_count + #group.names
  table.insert(partition.nodes, group)
  local key = table.concat({ new.cpus, new.memory, new.gpus, new.threads, new.grain, new.types }, " ")
  local shape = partition.shape_by_key[key] or new
  if shape == new then
    local first = partition.shapes[1]
    table.insert(partition.shapes, first and first.cpus >= new.cpus and #partition.shapes + 1 or 1, new)
  end
  partition.shape_by_key[key], shape.count = shape, shape.count + #group.names
  for _, name in ipairs(group.names) do
    shape.names[name] = true
  end
end

---Any name gives a partition: one that is not known has no nodes.
---@param site Site
---@return table<string, Partition>
function partitions.index(site)
  local by_name, models = {}, {}
  local function new_partition(facts)
    return {
      all = by_name,
      models = models,
      accounting = site.accounting or accounting.NONE,
      exclusive = facts.exclusive or false,
      qos = facts.qos,
      defaults = facts.defaults or {},
      nodes = {},
      shapes = {},
      shape_by_key = {},
      node_count = 0,
      most_gpus = 0,
      most_gres = {},
    }
  end
  local cluster = site.cluster or { partitions = {}, nodes = {} }
  for name, facts in pairs(cluster.partitions) do
    by_name[name] = new_partition(facts)
  end
  for _, group in ipairs(cluster.nodes) do
    for _, name in ipairs(group.partitions) do
      by_name[name] = by_name[name] or new_partition({})
      add_nodes(by_name[name], group)
    end
    for _, gres in ipairs(group.gres) do
      if gres.chips and #gres.chips == 1 then
        models[gres.type:lower()], models[gres.model:lower()] = gres.chips[1].name, gres.chips[1].name
      end
    end
  end
  for name, settings in pairs(site.partitions) do
    by_name[name] = by_name[name] or new_partition({})
    by_name[name].settings = settings
  end
  local other = new_partition({})
  return setmetatable(by_name, {
    __index = function()
      return other
    end,
  })
end

return partitions
