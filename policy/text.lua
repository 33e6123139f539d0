-- Text for messages and lists.
local memo = require("memo")

local text = {}

local LONGEST_EXCERPT = 60
local SIZE_UNITS = { "M", "G", "T" }

---The non-empty items of a comma-separated list.
---@param list string?
---@return string[]
function text.split(list)
  local items = {}
  for item in (list or ""):gmatch("[^,]+") do
    items[#items + 1] = item
  end
  return items
end

---@param list string[]
---@param item string
function text.add_once(list, item)
  for _, present in ipairs(list) do
    if present == item then
      return
    end
  end
  list[#list + 1] = item
end

---@param byte string
---@return string
local function escaped(byte)
  return ("\\x%02x"):format(byte:byte())
end

-- The starts of characters that drive a terminal or turn text round, or are not UTF-8.
local UNSAFE = { "^\194[\128-\159]", "^\224[\128-\159]", "^\226\128[\168-\174]", "^\226\129[\166-\169]" }

---@param bytes string one character that is not printable ASCII
---@return string
local function shown(bytes)
  local first = bytes:byte()
  local is_safe = first >= 194 and first <= 244 and #bytes == (first < 224 and 2 or first < 240 and 3 or 4)
  for _, start in ipairs(UNSAFE) do
    is_safe = is_safe and not bytes:find(start)
  end
  return is_safe and bytes or (bytes:gsub(".", escaped))
end

---Control characters and bytes that are not UTF-8 become \xNN, so that nothing typed drives a terminal.
---@param value string
---@return string
function text.printable(value)
  return value:find("^[ -~]*$") and value or (value:gsub("[^ -~][\128-\191]*", shown))
end

---Only printable ASCII, for between the quotes of a log line.
---@param value string
---@return string
function text.quotable(value)
  return value:find("^[ !#-~]*$") and value or (value:gsub("[^ !#-~]", escaped))
end

---@param value string
---@return string without a blank
function text.word(value)
  return value:find("^[!#-~]*$") and value or (text.excerpt(value):gsub("[^!#-~]", escaped))
end

---@param value string
---@return string
function text.excerpt(value)
  return #value > LONGEST_EXCERPT and value:sub(1, LONGEST_EXCERPT) .. "..." or value
end

---Slurm gives every number as a float, which Lua 5.3 would print as "20.0".
---@param value number
---@return string
function text.number(value)
  return ("%.0f"):format(value)
end

---An exact size that --mem takes, such as 1500M or 230G.
---@param megabytes number
---@return string
function text.size(megabytes)
  local amount, unit = math.ceil(megabytes), 1
  while amount > 0 and amount % 1024 == 0 and unit < #SIZE_UNITS do
    amount, unit = amount / 1024, unit + 1
  end
  return text.number(amount) .. SIZE_UNITS[unit]
end

---As --time takes it.
---@param minutes number
---@return string
function text.time(minutes)
  if minutes == math.huge then
    return "unlimited"
  end
  local days, hours = math.floor(minutes / 1440), math.floor(minutes % 1440 / 60)
  local clock = ("%02.0f:%02.0f:00"):format(hours, minutes % 60)
  return days > 0 and text.number(days) .. "-" .. clock or clock
end

for _, name in ipairs({ "printable", "quotable", "word", "number", "size", "time" }) do
  text[name] = memo(text[name])
end

return text
