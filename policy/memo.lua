-- Jobs repeat the same few values, so what is worked out from one is remembered.
local MOST_REMEMBERED = 500
local LONGEST_KEY = 1000

---@generic T
---@param work fun(key: string|number): T its result must not be changed by whoever gets it
---@return fun(key: string|number|nil): T? nil for no key
return function(work)
  local known, count = {}, 0
  return function(key)
    local found = known[key]
    if found then
      return found[1]
    end
    if not key or (type(key) == "string" and #key > LONGEST_KEY) then
      return key and work(key)
    end
    if count == MOST_REMEMBERED then
      known, count = {}, 0
    end
    known[key], count = { work(key) }, count + 1
    return known[key][1]
  end
end
