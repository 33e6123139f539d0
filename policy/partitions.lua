-- Each partition's nodes and settings, worked out once from what `policy install` baked in.
local partitions = {}

---@class Site
---@field settings table<string, any> by dotted name, such as "memory.default"; false lifts one
---@field partitions table<string, table<string, any>> the same, for single partitions
---@field cluster Cluster? nil if the controller could not be asked
---@field gres_prefix string? "gres:" before Slurm 23.11
---@field site_script {path: string, source: string}?

---@class Cluster
---@field partitions table<string, {exclusive: boolean}>
---@field nodes NodeGroup[]

---Nodes that differ only in name. Sizes are in megabytes.
---@class NodeGroup
---@field names string[]
---@field partitions string[]
---@field cpus number
---@field memory number
---@field tmp_disk number
---@field gres Gres[]
---@field features string[]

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

---@class Partition
---@field all table<string, Partition> the cluster's
---@field models table<string, string> the chip of each GPU model and type on the cluster
---@field archs_of function? what rules/placement.lua remembers
---@field placements table? what rules/placement.lua remembers
---@field exclusive boolean every job gets whole nodes
---@field nodes NodeGroup[]
---@field largest {cpus: number, memory: number, gpus: number}? the most that a node has of each
---@field rules table<string, {settings: table, exempt: Exempt}> by the rule's name

---@alias Exempt {users: table<string, true>, accounts: table<string, true>, qos: table<string, true>}

local EXEMPT_BY_DEFAULT = { users = { "root" } }

---@param rule Rule
---@param scopes table[] the site's settings, then the partition's
---@return table
local function settings_of(rule, scopes)
  local settings, prefix = {}, rule.name .. "."
  for key, value in pairs(rule.defaults) do
    settings[key] = value
  end
  for _, scope in ipairs(scopes) do
    for name, value in pairs(scope) do
      if name:sub(1, #prefix) == prefix then
        settings[name:sub(#prefix + 1)] = value
      end
    end
  end
  return settings
end

---Exemptions add up, where other settings replace each other.
---@param rule Rule
---@param scopes table[]
---@return Exempt
local function exempt_from(rule, scopes)
  local exempt = { users = {}, accounts = {}, qos = {} }
  for kind, set in pairs(exempt) do
    local key = "exempt." .. kind
    local function add(names)
      for _, name in ipairs(names or {}) do
        set[kind == "users" and name or name:lower()] = true -- as Slurm compares them
      end
    end
    add(not scopes[1][key] and EXEMPT_BY_DEFAULT[kind] or nil)
    for _, scope in ipairs(scopes) do
      add(scope[key])
      add(scope[rule.name .. "." .. key])
    end
  end
  return exempt
end

---@param rules Rule[]
---@param scopes table[]
---@return Partition
local function without_nodes(rules, scopes)
  local partition = { exclusive = false, nodes = {}, rules = {} }
  for _, rule in ipairs(rules) do
    partition.rules[rule.name] = { settings = settings_of(rule, scopes), exempt = exempt_from(rule, scopes) }
  end
  return partition
end

---@param partition Partition
---@param group NodeGroup
local function add_nodes(partition, group)
  local gpus = 0
  for _, gres in ipairs(group.gres) do
    gpus = gpus + (gres.name == "gpu" and gres.count or 0)
  end
  local largest = partition.largest or { cpus = 0, memory = 0, gpus = 0 }
  partition.largest = {
    cpus = math.max(largest.cpus, group.cpus),
    memory = math.max(largest.memory, group.memory),
    gpus = math.max(largest.gpus, gpus),
  }
  table.insert(partition.nodes, group)
end

---Any name gives a partition: one that is not known has the site's settings and no nodes.
---@param site Site
---@param rules Rule[]
---@return table<string, Partition>
function partitions.index(site, rules)
  local by_name, models = {}, {}
  local function new_partition(scope)
    local partition = without_nodes(rules, { site.settings, scope })
    partition.all, partition.models = by_name, models
    return partition
  end
  local function known(name)
    by_name[name] = by_name[name] or new_partition(site.partitions[name])
    return by_name[name]
  end
  for name in pairs(site.partitions) do
    known(name)
  end
  local cluster = site.cluster or { partitions = {}, nodes = {} }
  for name, facts in pairs(cluster.partitions) do
    known(name).exclusive = facts.exclusive
  end
  for _, group in ipairs(cluster.nodes) do
    for _, name in ipairs(group.partitions) do
      add_nodes(known(name), group)
    end
    for _, gres in ipairs(group.gres) do
      if gres.chips and #gres.chips == 1 then
        models[gres.type:lower()], models[gres.model:lower()] = gres.chips[1].name, gres.chips[1].name
      end
    end
  end
  local other = new_partition(nil)
  return setmetatable(by_name, {
    __index = function()
      return other
    end,
  })
end

return partitions
