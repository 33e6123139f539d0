-- What a site's rules can call. They get no files, commands or modules, and nothing that catches an error.
local copy_of = require("copy_of")
local memo = require("memo")
local text = require("text")

local api = {}

---What a rule returns.
---@class Answer
---@field action "warn"|"reject"|"fix"
---@field text string
---@field changes table<string, string|number>? by the names of `job`

local LONGEST_TEXT = 1000
local MEGABYTES_IN = { k = 2 ^ -10, m = 1, g = 2 ^ 10, t = 2 ^ 20, p = 2 ^ 30 }

---Marks the answers, since a rule cannot set a metatable.
api.ANSWER = {}

---Each field that fix() may change, and its name in a Request.
api.FIXABLE =
  { partition = "partition", account = "account", qos = "named_qos", minutes = "time", gpu_type = "gpu_type" }

---@param field any
---@return string
function api.not_fixable(field)
  return ("fix cannot change '%s'; it can change partition, account, qos, minutes and gpu_type"):format(tostring(field))
end

---@param typed any
---@return number? megabytes
function api.megabytes(typed)
  local number, unit = tostring(typed):lower():match("^%s*([%d.]+)%s*([kmgtp])i?b?%s*$")
  return tonumber(number or "") and math.ceil(tonumber(number) * MEGABYTES_IN[unit])
end

---@param typed any
---@return string
function api.not_a_size(typed)
  return ('size needs a number and a unit, such as "256G", and got \'%s\''):format(text.excerpt(tostring(typed)))
end

---@param action string
---@param words any
---@param changes table?
---@return Answer
local function answer(action, words, changes)
  if type(words) ~= "string" or not words:find("%S") then
    error(action .. " needs a text that tells the user what to do", 3)
  end
  local line = words:sub(1, LONGEST_TEXT):gsub("%s+", " "):match("^ ?(.-) ?$")
  return setmetatable({ action = action, text = line, changes = changes }, api.ANSWER)
end

local megabytes = memo(api.megabytes)

---@param typed string
---@return number
local function size(typed)
  return megabytes(typed) or error(api.not_a_size(typed), 2)
end

---@param changes table<string, string|number>
---@param words string
---@return Answer
local function fix(changes, words)
  if type(changes) ~= "table" or next(changes) == nil then
    error('fix needs a table of changes, such as { partition = "gpu" }', 2)
  end
  local checked = {}
  for field, value in pairs(changes) do
    if not api.FIXABLE[field] then
      error(api.not_fixable(field), 2)
    elseif field == "minutes" and not (type(value) == "number" and value > 0 and value < 2 ^ 31) then
      error("fix needs minutes as a number above 0", 2)
    elseif field ~= "minutes" and not (type(value) == "string" and value:find("^[^%s,%c]+$")) then
      error("fix needs " .. field .. " as one name", 2)
    end
    checked[field] = field == "minutes" and math.ceil(value) or value
  end
  return (answer("fix", words, checked))
end

---@param name any
---@return string
function api.undefined(name)
  return ("'%s' is not defined"):format(tostring(name))
end

---The globals of one file.
---@param rule function
---@return table
function api.globals(rule)
  local globals = {
    rule = rule,
    size = size,
    fix = fix,
    warn = function(words)
      return (answer("warn", words))
    end,
    reject = function(words)
      return (answer("reject", words))
    end,
    math = copy_of(math),
    string = copy_of(string),
    table = copy_of(table),
    os = { date = os.date, time = os.time },
  }
  for name in ("assert error ipairs next pairs select tonumber tostring type"):gmatch("%a+") do
    globals[name] = _G[name]
  end
  return setmetatable(globals, {
    __index = function(_, name)
      error(api.undefined(name), 2)
    end,
  })
end

return api
