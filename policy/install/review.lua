-- What an admin should hear about settings that are valid, but will not do what they seem to.
local scopes = require("scopes")

local review = {}

---Where each setting was typed, as FILE:LINE, by its whole dotted name.
---@alias Places table<string, string>

---Whether the system has each user and group that the settings and the rules may name.
---@alias Names {users: table<string, boolean>, groups: table<string, boolean>}

local NOUNS = { users = "user", groups = "group", accounts = "account", qos = "QOS", partitions = "partition" }

---@param site Site
---@param system Names
---@param kind string a key of NOUNS
---@param name string
---@return string? nil if it exists, or if that cannot be told
local function doubt_about(site, system, kind, name)
  local known = site.accounting or {}
  local names = system[kind] or ({ accounts = known.parents, qos = known.qos })[kind]
  names = kind == "partitions" and site.cluster and site.cluster.partitions or names
  local is_in_slurmdbd = kind == "accounts" or kind == "qos"
  if not names or (is_in_slurmdbd and (not next(known.qos) or name:lower() == "root")) then
    return nil
  end
  return not names[is_in_slurmdbd and name:lower() or name] and ("there is no %s '%s'"):format(NOUNS[kind], name) or nil
end

---@param site Site
---@param rules Rule[] the site's own too
---@param places Places
---@param system Names
---@param mentions Mention[]
---@return string[] sorted
function review.warnings(site, rules, places, system, mentions)
  local warnings = {}

  local function exists(name)
    return not site.cluster or site.cluster.partitions[name] ~= nil
  end
  -- An inherited setting has no place of its own, and is reviewed where it was typed.
  local function warn(name, doubt)
    warnings[#warnings + 1] = places[name] and ("%s: %s: %s"):format(places[name], name, doubt)
  end
  local function review_names(settings, say)
    for key, names in pairs(settings) do
      local kind = key:match("exempt%.(%a+)$") or (key == "accounts.allow" and "accounts")
      for _, name in ipairs(kind and names or {}) do
        local doubt = doubt_about(site, system, kind, name)
        if doubt then
          say(key, doubt)
        end
      end
    end
  end
  local function review_scope(prefix, layer)
    review_names(layer or site.settings, function(key, doubt)
      warn(prefix .. key, doubt)
    end)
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
  local has_rule = {}
  for _, rule in ipairs(rules) do
    has_rule[rule.place and rule.place:match("^(.*):") or ""] = true
    review_names(rule.defaults, function(_, doubt)
      warnings[#warnings + 1] = rule.place .. ": " .. doubt
    end)
  end
  for _, file in ipairs(site.rule_files or {}) do
    warnings[#warnings + 1] = not has_rule[file.path] and file.path .. ": the file has no rule" or nil
  end
  for _, mention in ipairs(mentions) do
    local doubt = doubt_about(site, system, mention.kind, mention.name)
    if (mention.kind == "accounts" or mention.kind == "qos") and mention.name:find("%u") and mention.is_compared then
      doubt = ("a job's account and QOS are in lower case, and never '%s'"):format(mention.name)
    end
    warnings[#warnings + 1] = doubt and mention.place .. ": " .. doubt
  end
  table.sort(warnings)
  return warnings
end

return review
