-- The environment that slurmctld has saved for a batch job. It tells what the job's record does not.
local saved = { EXCLUSIVE = "STAGEHAND_EXCLUSIVE" }

---@param site Site
---@param id number? a job's, or an array's
---@return table<string, string> empty for a job from salloc or srun
function saved.environment(site, id)
  local path = id and site.state_dir and ("%s/hash.%.0f/job.%.0f/environment"):format(site.state_dir, id % 10, id)
  local file = path and io.open(path, "rb")
  if not file then
    return {}
  end
  -- After a count of four bytes, each NAME=VALUE ends with a zero byte.
  local all = "\0" .. (file:read("*a") or ""):sub(5) .. "\0"
  file:close()
  return setmetatable({}, {
    __index = function(_, name)
      local _, equals = all:find("\0" .. name .. "=", 1, true)
      return equals and all:sub(equals + 1, all:find("\0", equals, true) - 1)
    end,
  })
end

return saved
