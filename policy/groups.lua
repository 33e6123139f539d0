-- A user's Unix groups. Slurm tells Lua only the number of one, so `policy install` bakes them in.
local text = require("text")

local groups = {}

---@class Groups
---@field names table<string, string> by number
---@field members table<string, string[]> the groups of each user

---@param known Groups?
---@param job Request
---@return string[] a new list
function groups.of(known, job)
  local names = { known and known.names[text.number(job.job_desc.group_id) or ""] or nil }
  local first = names[1]
  for _, name in ipairs(known and known.members[job.user or ""] or {}) do
    names[#names + 1] = name ~= first and name or nil
  end
  return names
end

return groups
