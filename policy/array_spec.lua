-- The value of --array, read as slurmctld reads it.
local array_spec = {}

-- Slurm reads a throttle with atoi, so a larger one wraps around.
local LARGEST_THROTTLE = 2 ^ 31 - 1

---An index that is named twice counts twice, and what is not understood counts as endless.
---@param indices string
---@return number
local function count_tasks(indices)
  local tasks = 0
  for range in indices:gsub("[%[%]]", ""):gmatch("[^,]+") do
    local first, last, step = range:match("^(%d+)%-(%d+):?(%d*)$")
    step = tonumber(step or "") or 1
    if first and step > 0 and tonumber(last) >= tonumber(first) then
      tasks = tasks + math.floor((tonumber(last) - tonumber(first)) / step) + 1
    elseif range:find("^%d+$") then
      tasks = tasks + 1
    else
      return math.huge
    end
  end
  return tasks
end

---@param spec string such as "1-100:2%20"
---@return string indices without any throttle
---@return number tasks
---@return number? throttle nil for each spelling of "no throttle"
function array_spec.parse(spec)
  -- A throttle may follow any range, and only the first one counts.
  local indices = spec:gsub("%%[^,]*", "")
  local throttle = tonumber(spec:match("^[^%%]*%%%s*%+?(%d+)") or "0")
  return indices, count_tasks(indices), throttle > 0 and throttle <= LARGEST_THROTTLE and throttle or nil
end

return array_spec
