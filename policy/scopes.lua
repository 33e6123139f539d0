-- The settings that hold for a job: the site's, then its partition's, its accounts' and its QOS's.
local scopes = {}

---@alias Exempt {users: table<string, true>, accounts: table<string, true>, qos: table<string, true>}

---@class BoundRule
---@field rule Rule
---@field settings table
---@field exempt Exempt

local EXEMPT_BY_DEFAULT = { users = { "root" } }

---@param rule Rule
---@param layers table[]
---@return table
function scopes.settings_of(rule, layers)
  local settings, prefix = {}, rule.name .. "."
  for key, value in pairs(rule.defaults) do
    settings[key] = value
  end
  for _, layer in ipairs(layers) do
    for name, value in pairs(layer) do
      if name:sub(1, #prefix) == prefix then
        settings[name:sub(#prefix + 1)] = value
      end
    end
  end
  return settings
end

---Exemptions add up, where other settings replace each other.
---@param rule Rule
---@param layers table[]
---@return Exempt
local function exempt_from(rule, layers)
  local exempt = { users = {}, accounts = {}, qos = {} }
  for kind, set in pairs(exempt) do
    local key = "exempt." .. kind
    local function add(names)
      for _, name in ipairs(names or {}) do
        set[kind == "users" and name or name:lower()] = true -- as Slurm compares them
      end
    end
    add(not layers[1][key] and EXEMPT_BY_DEFAULT[kind] or nil)
    for _, layer in ipairs(layers) do
      add(layer[key])
      add(layer[rule.name .. "." .. key])
    end
  end
  return exempt
end

---@param site Site
---@param rules Rule[]
---@return fun(job: Request, partition: string): BoundRule[] those that have something to check
function scopes.index(site, rules)
  local by_account, by_qos, known = site.by_account or {}, site.by_qos or {}, {}
  return function(job, partition)
    local key, nearest = site.partitions[partition] and partition or "", nil
    for index, account in ipairs(job.accounts) do
      nearest = nearest or (by_account[account] and index)
    end
    local qos = by_qos[job.qos or ""]
    if nearest or qos then
      key = ("%s\n%s\n%s"):format(key, job.accounts[nearest or 0] or "", qos and job.qos or "")
    end
    if known[key] then
      return known[key]
    end
    local layers, bound = { site.settings, site.partitions[partition] }, {}
    for index = #job.accounts, 1, -1 do
      layers[#layers + 1] = by_account[job.accounts[index]]
    end
    layers[#layers + 1] = qos
    for _, rule in ipairs(rules) do
      local settings = scopes.settings_of(rule, layers)
      if not rule.needs or settings[rule.needs] then
        bound[#bound + 1] = { rule = rule, settings = settings, exempt = exempt_from(rule, layers) }
      end
    end
    known[key] = bound
    return bound
  end
end

return scopes
