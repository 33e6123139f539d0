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

-- Far more than any cluster has. It bounds the work for a list that a user typed.
local MOST_NAMES = 200000

---@param pattern string one name, with brackets
---@param set table<string, true>
local function add_names(pattern, set)
  local head, ranges, tail = pattern:match("^(.-)%[([^%[%]]*)%](.*)$")
  if not head then
    set[pattern] = true
    return
  end
  for range in ranges:gmatch("[^;]+") do
    local first, last = range:match("^(%d+)%-?(%d*)$")
    local form = "%s%0" .. math.min(#(first or ""), 20) .. ".0f%s"
    for offset = 0, first and (tonumber(last) or tonumber(first)) - tonumber(first) or -1 do
      add_names(form:format(head, tonumber(first) + offset, tail), set)
    end
  end
end

---@param list string
---@return table<string, true> empty if it names too many
function hostlist.set(list)
  local set = {}
  if hostlist.count(list) <= MOST_NAMES then
    local joined = list:gsub("%[[^%[%]]*%]", function(ranges)
      return (ranges:gsub(",", ";"))
    end)
    for pattern in joined:gmatch("[^,%s]+") do
      add_names(pattern, set)
    end
  end
  return set
end

---@param names string[]
---@return string
function hostlist.compress(names)
  local sorted, runs = {}, {}
  for index, name in ipairs(names) do
    local head, digits = name:match("^(.-)(%d*)$")
    sorted[index] = { head = head, digits = digits, key = ("%s %20s"):format(head, digits) }
  end
  table.sort(sorted, function(a, b)
    return a.key < b.key
  end)
  for _, name in ipairs(sorted) do
    local run = runs[#runs]
    local follows = run and run.head == name.head and run.last ~= "" and #run.last < 10
    if follows and name.digits == ("%0" .. #run.first .. ".0f"):format(tonumber(run.last) + 1) then
      run.last = name.digits
    else
      runs[#runs + 1] = { head = name.head, first = name.digits, last = name.digits }
    end
  end
  for index, run in ipairs(runs) do
    runs[index] = run.head .. (run.first == run.last and run.first or ("[%s-%s]"):format(run.first, run.last))
  end
  return table.concat(runs, ",")
end

return hostlist
