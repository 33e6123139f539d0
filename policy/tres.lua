-- The GPU part of a TRES string, in the spelling of every Slurm release.
local memo = require("memo")

local tres = { prefix = "gres/" } -- the hooks set the one that this release wants

local MULTIPLES = { [""] = 1, k = 2 ^ 10, m = 2 ^ 20, g = 2 ^ 30, t = 2 ^ 40, p = 2 ^ 50 }

---@param item string such as "gres:gpu", "gres/gpu:a100:2" or "gres/gpu=2"
---@return string name
---@return number count
local function parse(item)
  local name, rest = item:lower():gsub("^gres[:/]", ""):match("^([^:=]*)(.*)")
  local digits, suffix = rest:match("[:=]%s*%+?(%d+)(%a*)$")
  -- A type may start with a digit too, as 2080ti does.
  local multiple = digits and MULTIPLES[suffix:match("^(.)i?b$") or suffix]
  return name, multiple and tonumber(digits) * multiple or 1
end

tres.parse = parse

---The number that a TRES string gives for a GRES of all types, if it names it.
---@param list string?
---@param wanted string
---@return number?
function tres.count(list, wanted)
  local total
  for item in (list or ""):gmatch("[^,]+") do
    local name, count = parse(item)
    if name == wanted then
      total = (total or 0) + count
    end
  end
  return total
end

---@param list string?
---@return number?
function tres.gpus(list)
  return tres.count(list, "gpu")
end

---Whether a TRES string asks for a part of a GPU.
---@param list string?
---@return boolean
function tres.shares_gpu(list)
  for item in (list or ""):gmatch("[^,]+") do
    local name, count = parse(item)
    if (name == "shard" or name == "mps") and count > 0 then
      return true
    end
  end
  return false
end

---The GPU type that a TRES string names, if it names just one.
---@param list string?
---@return string?
function tres.gpu_type(list)
  local found
  for item in (list or ""):gmatch("[^,]+") do
    local first, second = item:match("^gres[:/]gpu:([^:=]+)(.*)")
    if first and (second ~= "" or not first:lower():find("^%d+[kmgtp]?$")) then
      if found then
        return nil
      end
      found = first
    end
  end
  return found
end

---@param list string
---@param name string a GRES type
---@return string
function tres.with_type(list, name)
  return (
    list:gsub("[^,]+", function(item)
      local kind, count = parse(item)
      return kind == "gpu" and ("%sgpu:%s:%.0f"):format(tres.prefix, name, count) or item
    end)
  )
end

---The list with this many of a GRES in place of any that it had.
---@param list string?
---@param name string
---@param count number
---@return string
function tres.with_count(list, name, count)
  local items = {}
  for item in (list or ""):gmatch("[^,]+") do
    items[#items + 1] = parse(item) ~= name and item or nil
  end
  items[#items + 1] = ("%s%s:%.0f"):format(tres.prefix, name, count)
  return table.concat(items, ",")
end

tres.gpus, tres.shares_gpu, tres.gpu_type = memo(tres.gpus), memo(tres.shares_gpu), memo(tres.gpu_type)

return tres
