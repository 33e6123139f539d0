-- The stagehand options that a job carries.
local memo = require("memo")

local plan = {}

---Each option's values, by its name without dashes. Values from the plugin are canonical; those
---from the environment are as typed, and unchecked.
---@alias Plan table<string, string[]|false>

local VARIABLES = {
  ["gpu-arch"] = "STAGEHAND_GPU_ARCH",
  ["gpu-mem"] = "STAGEHAND_GPU_MEM",
  ["stage"] = "STAGEHAND_STAGE",
  ["stage-data"] = "STAGEHAND_STAGE_DATA",
  ["stage-env"] = "STAGEHAND_STAGE_ENV",
  ["stage-scratch"] = "STAGEHAND_STAGE_SCRATCH",
  ["stage-in"] = "STAGEHAND_STAGE_IN",
  ["stage-out"] = "STAGEHAND_STAGE_OUT",
  ["stage-exclude"] = "STAGEHAND_STAGE_EXCLUDE",
  ["stage-checkpoint"] = "STAGEHAND_STAGE_CHECKPOINT",
  ["stage-every"] = "STAGEHAND_STAGE_EVERY",
  ["stage-chdir"] = "STAGEHAND_STAGE_CHDIR",
}

-- In the environment, these words switch off an option that needs no value.
local NEEDS_NO_VALUE = { ["stage"] = true, ["stage-env"] = true, ["stage-scratch"] = true }
local OFF = { ["0"] = true, no = true, ["false"] = true, off = true }
local NOTHING = {}

---@param digits string
---@return string
local function byte_of(digits)
  return string.char(tonumber(digits, 16))
end

---@param fields string ";KEY=VALUE;KEY=VALUE"
---@return Plan
local function decode(fields)
  local options = {}
  for key, value in fields:gmatch(";([^;=]*)=?([^;]*)") do
    options[key] = options[key] or {}
    table.insert(options[key], (value:gsub("%%(%x%x)", byte_of)))
  end
  return options
end

---@type fun(assignment: string): Plan?
local plan_in = memo(function(assignment)
  local fields = assignment:match("^SPANK_STAGEHAND_PLAN=%d+(.*)") or assignment:match("^STAGEHAND_PLAN=%d+(.*)")
  return fields and decode(fields)
end)

---The plan that the plugin sent, if it sent one.
---@param spank_job_env table<number, string>?
---@return Plan?
function plan.from_plugin(spank_job_env)
  for _, assignment in pairs(spank_job_env or NOTHING) do
    local options = plan_in(assignment)
    if options then
      return options
    end
  end
  return nil
end

---The plugin tells of what Slurm does not show the hook.
---@param spank_job_env table<number, string>?
---@param hint "MEGABYTES"|"DEADLINE"
---@return boolean
function plan.has_hint(spank_job_env, hint)
  local wanted = "STAGEHAND_" .. hint .. "="
  for _, assignment in pairs(spank_job_env or NOTHING) do
    if assignment:sub(1, #wanted + 6) == "SPANK_" .. wanted or assignment:sub(1, #wanted) == wanted then
      return true
    end
  end
  return false
end

-- Slurm searches the whole environment for each variable, so one is read only when a rule asks.
local FROM_ENVIRONMENT = {
  __index = function(options, option)
    local value = options.environment[VARIABLES[option]]
    local is_on = value and value ~= "" and not (NEEDS_NO_VALUE[option] and OFF[value:lower()])
    options[option] = is_on and { value } or false
    return options[option]
  end,
}

---The plan of a job that passed no plugin on its way, as from slurmrestd.
---@param environment table<string, string>?
---@return Plan
function plan.from_environment(environment)
  return environment and setmetatable({ environment = environment }, FROM_ENVIRONMENT) or NOTHING
end

---@param options Plan
---@return boolean whether the job needs the plugin on its nodes
function plan.stages(options)
  for option in pairs(VARIABLES) do
    if option:find("^stage") and options[option] then
      return true
    end
  end
  return false
end

---@param options Plan
---@return boolean whether files go to or from the job's nodes; in a bare scratch, none do
function plan.copies(options)
  for _, option in ipairs({ "stage", "stage-in", "stage-data", "stage-env", "stage-checkpoint" }) do
    if options[option] then
      return true
    end
  end
  local results, chdir = options["stage-out"], options["stage-chdir"]
  if results then
    return results[1]:lower() ~= "none"
  end
  return chdir and not OFF[chdir[1]:lower()] or false
end

---The canonical names in --gpu-arch; none if any of it is not understood.
---@param list string
---@param models table<string, string> the architecture of each GPU model on the cluster
---@return string[]
function plan.archs(list, models)
  local archs = {}
  for word in list:lower():gmatch("[^,;%s]+") do
    local name, with_ptx = word:gsub("%+ptx$", "")
    local kind, number = (models[name] or name):gsub("%.", ""):match("^(%a*)[_-]?(%d%x+)$")
    if not ({ [""] = true, sm = true, compute = true, gfx = true })[kind or "?"] then
      return {}
    end
    archs[#archs + 1] = (kind == "" and "sm" or kind) .. (kind == "gfx" and "" or "_") .. number
    archs[#archs + 1] = with_ptx > 0 and "compute_" .. number or nil
  end
  return archs
end

---@type fun(typed: string?): number?
local megabytes = memo(function(typed)
  local number, unit = typed:lower():match("^%s*([%d.]+)%s*([bkmgtp]?)")
  if not tonumber(number or "") or (unit == "" and tonumber(number) <= 1) then
    return nil -- in the environment, a bare 1 only switches the option on
  end
  return math.ceil(tonumber(number) * 1024 ^ (unit == "" and 0 or ("bkmgtp"):find(unit) - 3))
end)

---The size that an option gives, if it gives one.
---@param options Plan
---@param name string
---@return number?
function plan.megabytes(options, name)
  local values = options[name]
  return megabytes(values and values[#values])
end

return plan
