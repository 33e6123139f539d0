-- Slurm's lists of nodes, such as "gpu[01-04,09],big".
local hostlist = {}

---@param ranges string what stands in one pair of brackets
---@return number
local function count_ranges(ranges)
  local count = 0
  for range in ranges:gmatch("[^,]+") do
    local first, last = range:match("^(%d+)%-(%d+)$")
    count = count + (first and math.max(tonumber(last) - tonumber(first), 0) or 0) + 1
  end
  return count
end

---@param list string
---@return number
function hostlist.count(list)
  local total = 0
  -- With its commas hidden, a pair of brackets stays in one piece.
  local joined = list:gsub("%[([^%[%]]*)%]", function(ranges)
    return ("[%.0f]"):format(count_ranges(ranges))
  end)
  for name in joined:gmatch("[^,%s]+") do
    local count = 1
    for factor in name:gmatch("%[(%d+)%]") do
      count = count * tonumber(factor)
    end
    total = total + count
  end
  return total
end

return hostlist
