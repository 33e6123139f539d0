-- The settings that hold for a job: the site's, then its partition's, its accounts' and its QOS's.
local scopes = {}

---@alias Exempt table<"users"|"groups"|"accounts"|"qos", table<string, true>>

---@class BoundRule
---@field rule Rule
---@field settings table `set_in` tells whether each is from the "site", a "partition", or else
---@field exempt Exempt
---@field is_on_trial boolean it is in warn mode

local EXEMPT_BY_DEFAULT = { users = { "root" } }
local SCOPES = { "site", "partition" }
local IN_ANY_CASE = { accounts = true, qos = true } -- as Slurm compares them

---@param rule Rule
---@param layers table[] the site's, the partition's, and any others
---@return table
function scopes.settings_of(rule, layers)
  local settings, prefix = { set_in = {} }, rule.name .. "."
  for key, value in pairs(rule.defaults) do
    settings[key] = value
  end
  for index, layer in ipairs(layers) do
    for name, value in pairs(layer) do
      if name:sub(1, #prefix) == prefix then
        local key = name:sub(#prefix + 1)
        settings[key], settings.set_in[key] = value, SCOPES[index]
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
  local exempt = { users = {}, groups = {}, accounts = {}, qos = {} }
  for kind, set in pairs(exempt) do
    local key = "exempt." .. kind
    local function add(names)
      for _, name in ipairs(names or {}) do
        set[IN_ANY_CASE[kind] and name:lower() or name] = true
      end
    end
    add(not layers[1][key] and EXEMPT_BY_DEFAULT[kind] or nil)
    add(rule.defaults[key])
    for _, layer in ipairs(layers) do
      add(layer[key])
      add(layer[rule.name .. "." .. key])
    end
  end
  return exempt
end

---A rule's own mode goes before that of any scope. A service has none.
---@param rules Rule[]
---@param layers table[]
---@return table<boolean, BoundRule[]> with the rules on trial, and without
local function bind(rules, layers)
  local all, enforced, mode = {}, {}, nil
  for _, layer in ipairs(layers) do
    mode = layer.mode or mode
  end
  for _, rule in ipairs(rules) do
    local settings = scopes.settings_of(rule, layers)
    if not rule.needs or settings[rule.needs] then
      local is_on_trial = not rule.is_a_service and (settings.mode or mode) == "warn"
      local bound = { rule = rule, settings = settings, exempt = exempt_from(rule, layers), is_on_trial = is_on_trial }
      all[#all + 1], enforced[#enforced + 1] = bound, not is_on_trial and bound or nil
    end
  end
  return { [true] = all, [false] = enforced }
end

---@param site Site
---@param rules Rule[]
---@return fun(job: Request, partition: string, includes_trials: boolean): BoundRule[] those with something to check
function scopes.index(site, rules)
  local by_account, by_qos, known = site.by_account or {}, site.by_qos or {}, {}
  return function(job, partition, includes_trials)
    local key, accounts, nearest = site.partitions[partition] and partition or "", job.accounts, nil
    for index = 1, #accounts do
      nearest = nearest or (by_account[accounts[index]] and index)
    end
    local qos = by_qos[job.qos or ""]
    if nearest or qos then
      key = ("%s\n%s\n%s"):format(key, accounts[nearest or 0] or "", qos and job.qos or "")
    end
    if not known[key] then
      local layers = { site.settings, site.partitions[partition] or {} }
      for index = #accounts, 1, -1 do
        layers[#layers + 1] = by_account[accounts[index]]
      end
      layers[#layers + 1] = qos
      known[key] = bind(rules, layers)
    end
    return known[key][includes_trials]
  end
end

return scopes
