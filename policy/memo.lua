-- Jobs repeat the same few strings, so what is worked out from one is remembered.
local MOST_REMEMBERED = 500
local LONGEST_KEY = 1000

---@generic T
---@param work fun(key: string): T its result must not be changed by whoever gets it
---@return fun(key: string?): T? nil for no key
return function(work)
  local known, count = {}, 0
  return function(key)
    if not key or #key > LONGEST_KEY then
      return key and work(key)
    end
    if not known[key] then
      if count == MOST_REMEMBERED then
        known, count = {}, 0
      end
      known[key], count = { work(key) }, count + 1
    end
    return known[key][1]
  end
end
