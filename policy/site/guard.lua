-- Runs a site's Lua so that neither an error nor an endless loop in it harms slurmctld.
local guard = {}

-- A string can double at every fourth instruction, so the checks come close together.
local INSTRUCTIONS_A_CHECK = 20
local MOST_KILOBYTES, MOST_SECONDS = 16 * 1024, 2

local sethook = debug.sethook
local checks_left, first_size, first_time

local function check()
  local size, now = collectgarbage("count"), os.time()
  checks_left, first_size, first_time = checks_left - 1, first_size or size, first_time or now
  local is_late = checks_left < 0 or now - first_time > MOST_SECONDS
  if is_late or size - first_size > MOST_KILOBYTES then
    sethook()
    error(is_late and "it ran for too long, and was stopped" or "it took too much memory, and was stopped", 2)
  end
end

---As pcall, for one argument and one result.
---@param instructions number the most
---@param work function
---@param argument any
---@return boolean
---@return any
function guard.call(instructions, work, argument)
  checks_left, first_size, first_time = instructions / INSTRUCTIONS_A_CHECK, nil, nil
  sethook(check, "", INSTRUCTIONS_A_CHECK)
  local ran, result = pcall(work, argument)
  sethook()
  return ran, result
end

return guard
