-- What an admin should hear about settings that are valid, but will not do what they seem to.
local scopes = require("scopes")

local review = {}

---Where each setting was typed, as FILE:LINE, by its whole dotted name.
---@alias Places table<string, string>

---@param site Site
---@param rules Rule[]
---@param places Places
---@return string[] sorted
function review.warnings(site, rules, places)
  local warnings = {}

  local function exists(name)
    return not site.cluster or site.cluster.partitions[name] ~= nil
  end
  -- An inherited setting has no place of its own, and is reviewed where it was typed.
  local function warn(name, doubt)
    warnings[#warnings + 1] = places[name] and ("%s: %s: %s"):format(places[name], name, doubt)
  end
  local function review_scope(prefix, layer)
    for _, rule in ipairs(rules) do
      local doubts = rule.review and rule.review(scopes.settings_of(rule, { site.settings, layer }), exists)
      for key, doubt in pairs(doubts or {}) do
        warn(prefix .. rule.name .. "." .. key, doubt)
      end
    end
  end

  review_scope("policy.", nil)
  local known = site.accounting
  for key, names in pairs({ by_qos = known and known.qos or false, by_account = known and known.parents or false }) do
    for name, layer in pairs(site[key] or {}) do
      if names and next(names) and not names[name] and name ~= "root" then
        warn("policy." .. key .. "." .. name, "slurmdbd does not know that name")
      end
      review_scope("policy." .. key .. "." .. name .. ".", layer)
    end
  end
  for name, layer in pairs(site.partitions) do
    if not exists(name) then
      warn("policy.partitions." .. name, "the cluster has no such partition")
    end
    review_scope("policy.partitions." .. name .. ".", layer)
  end
  table.sort(warnings)
  return warnings
end

return review
