-- Makes Rules of the files in policy.rules.
local api = require("site.api")
local guard = require("site.guard")
local limits = require("limits")
local text = require("text")
local view = require("site.view")

local site_rules = {}

local ACCESS_DENIED = 2002
local INSTRUCTIONS_TO_LOAD, INSTRUCTIONS_A_JOB = 5000000, 200000
local CHUNK = "<rules>" -- Lua would cut a long path short

---@class SiteRule: Rule
---@field place string FILE:LINE

---@param file Source
---@param fault any
---@param place string? for an error that does not say where it is
---@return string
local function located(file, fault, place)
  local line, rest = tostring(fault):match("^" .. CHUNK .. ":(%d+): (.*)")
  return line and ("%s:%s: %s"):format(file.path, line, rest)
    or (place or file.path) .. ": " .. tostring(fault):gsub("^[^ ]*%.lua:%d+: ", "")
end

---@param field string of `job`
---@param value string|number
---@return string
local function as_told(field, value)
  if field == "minutes" then
    return "a time limit of " .. text.time(value)
  end
  return ("the %s %s"):format(({ account = "account", qos = "QOS", gpu_type = "GPU type" })[field], text.excerpt(value))
end

---@param changes table<string, string|number>
---@param longest number the time with which the job can start where it is
---@return Fix? nil if the job is like that already
local function fix_for(changes, longest)
  local fix, told, job = { also = {} }, {}, view.job
  local stays = (changes.partition or job.partition) == job.partition and not (changes.qos or changes.account)
  for field, value in pairs(changes) do
    value = field == "minutes" and stays and math.min(value, longest) or value
    local is_new = job[field] ~= ((field == "account" or field == "qos") and value:lower() or value)
    if is_new and field == "partition" then
      fix.partition = value
    elseif is_new and (field ~= "gpu_type" or job.gpus > 0) then
      fix.also[api.FIXABLE[field]], told[#told + 1] = value, as_told(field, value)
    end
  end
  table.sort(told)
  fix.told = told[1] and "given " .. table.concat(told, " and ")
  return (fix.partition or fix.told) and fix or nil
end

---@param answer Answer
---@param longest number?
---@return Finding?
local function finding_for(answer, longest)
  local job, fix = view.job, answer.changes and fix_for(answer.changes, longest)
  if answer.changes and not fix then
    return nil
  end
  return {
    action = answer.action,
    problem = answer.text,
    fix = fix,
    excess = { job.nodes, job.cpus, job.gpus, job.memory_per_node, job.minutes or math.huge },
    code = ACCESS_DENIED,
  }
end

---@param options any
---@return table? as a rule's settings
local function settings_in(options)
  local settings, kinds = {}, { users = true, groups = true, accounts = true, qos = true }
  for key, value in pairs(options) do
    if key == "mode" and (value == "warn" or value == "enforce") then
      settings.mode = value
    elseif key ~= "exempt" or type(value) ~= "table" then
      return nil
    end
  end
  for kind, names in pairs(options.exempt or {}) do
    if not kinds[kind] or type(names) ~= "table" then
      return nil
    end
    settings["exempt." .. kind] = {}
    for index, name in ipairs(names) do
      settings["exempt." .. kind][index] = tostring(name)
    end
  end
  return settings
end

---@param file Source
---@param site Site
---@param rule SiteRule
---@param judge function the site's
---@return fun(job: Request, settings: table, partition: Partition, name: string): Finding?
local function check_with(file, site, rule, judge)
  return function(job, _, partition, name)
    if not job.is_in_view then
      view.show(job, partition, name, site.groups)
    end
    local ran, answer = guard.call(INSTRUCTIONS_A_JOB, judge, view.job)
    if not ran then
      error(located(file, answer, rule.place), 0)
    elseif answer and getmetatable(answer) ~= api.ANSWER then
      error(rule.place .. ": a rule must return nothing, warn(...), reject(...) or fix(...)", 0)
    end
    return answer and finding_for(answer, answer.changes and select(2, limits.times(job, partition, name))) or nil
  end
end

---@param file Source
---@param globals table
---@return function?
---@return string? the syntax error
local function compile(file, globals)
  local source = file.source:gsub("^#[^\n]*", "")
  if not setfenv then
    return load(source, "=" .. CHUNK, "t", globals)
  end
  local chunk, fault = loadstring(source, "=" .. CHUNK)
  return chunk and setfenv(chunk, globals), fault
end

---@param file Source
---@param site Site
---@param taken table<string, string> where each rule's name is from
---@return SiteRule[]?
---@return string? why the file does not load
local function rules_in(file, site, taken)
  local rules, is_loading = {}, true
  local function rule(name, options, judge)
    if not judge then
      options, judge = {}, options
    end
    if not is_loading or type(name) ~= "string" or type(options) ~= "table" or type(judge) ~= "function" then
      error('write rule("its-name", function(job) ... end) at the top level of the file', 2)
    elseif #name > 60 or not name:find("^[%w_-]+$") then
      error("a rule's name has at most 60 letters, digits, '-' and '_'", 2)
    elseif taken[name] then
      error(("the name '%s' is taken by %s"):format(name, taken[name]), 2)
    end
    local new = { name = name, reads_time = true, place = file.path .. ":" .. debug.getinfo(judge, "S").linedefined }
    new.defaults = settings_in(options)
      or error('options are such as { mode = "warn", exempt = { users = { "bob" }, groups = { "staff" } } }', 2)
    new.check, taken[name], rules[#rules + 1] = check_with(file, site, new, judge), new.place, new
  end
  local chunk, fault = compile(file, api.globals(rule))
  local ran = chunk ~= nil
  if chunk then
    ran, fault = guard.call(INSTRUCTIONS_TO_LOAD, chunk)
  end
  is_loading = false
  return ran and rules or nil, not ran and located(file, fault) or nil
end

---@param built_in Rule[]
---@param site Site
---@return Rule[] the site's, and then those
---@return string[] why each file that is left out does not load
function site_rules.beside(built_in, site)
  local all, faults, taken = {}, {}, { exempt = "a setting" }
  for _, rule in ipairs(built_in) do
    taken[rule.name] = "a built-in rule"
  end
  for _, file in ipairs(site.rule_files or {}) do
    local rules, fault = rules_in(file, site, taken)
    faults[#faults + 1] = fault
    for _, rule in ipairs(rules or {}) do
      all[#all + 1] = rule
    end
  end
  for _, rule in ipairs(built_in) do
    all[#all + 1] = rule
  end
  return all, faults
end

return site_rules
