-- What an admin should hear about settings that are valid, but will not do what they seem to.
local partitions = require("partitions")

local review = {}

---Where each setting was typed, as FILE:LINE, by its whole dotted name.
---@alias Places table<string, string>

---@param site Site
---@param rules Rule[]
---@param places Places
---@return string[] sorted
function review.warnings(site, rules, places)
  local by_name, warnings = partitions.index(site, rules), {}

  local function exists(name)
    return not site.cluster or site.cluster.partitions[name] ~= nil
  end
  -- An inherited setting has no place of its own, and is reviewed where it was typed.
  local function warn(name, doubt)
    warnings[#warnings + 1] = places[name] and ("%s: %s: %s"):format(places[name], name, doubt)
  end
  local function review_scope(prefix, partition)
    for _, rule in ipairs(rules) do
      local doubts = rule.review and rule.review(partition.rules[rule.name].settings, exists)
      for key, doubt in pairs(doubts or {}) do
        warn(prefix .. rule.name .. "." .. key, doubt)
      end
    end
  end

  review_scope("policy.", by_name[""])
  for name in pairs(site.partitions) do
    if not exists(name) then
      warn("policy.partitions." .. name, "the cluster has no such partition")
    end
    review_scope("policy.partitions." .. name .. ".", by_name[name])
  end
  table.sort(warnings)
  return warnings
end

return review
