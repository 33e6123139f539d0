-- A queued job as a Request: as it is, and as scontrol update would make it.
local request = require("request")
local saved = require("saved")
local text = require("text")

local update = {}

local UNSET_16, UNSET_32, positive = request.UNSET_16, request.UNSET_32, request.positive
local WAIVER = "stagehand:waived"

-- The fields of an update that a rule can mind, each with its "not set" if a number.
local LIMITED_FIELDS = {
  account = false,
  qos = false,
  partition = false,
  name = false,
  work_dir = false,
  features = false,
  cpus_per_tres = false,
  mem_per_tres = false,
  tres_per_job = false,
  tres_per_node = false,
  tres_per_socket = false,
  tres_per_task = false,
  min_mem_per_node = false,
  min_mem_per_cpu = false,
  req_nodes = false,
  time_limit = UNSET_32,
  min_nodes = UNSET_32,
  max_nodes = UNSET_32,
  min_cpus = UNSET_32,
  num_tasks = UNSET_32,
  cpus_per_task = UNSET_16,
  ntasks_per_node = UNSET_16,
  pn_min_cpus = UNSET_16,
  shared = UNSET_16,
}

---@param merged table the changes
---@param job_rec table
---@param part_list table<string, table>
---@param environment table<string, string>
---@return Request
local function of_record(merged, job_rec, part_list, environment)
  -- A record shows CPUs but no tasks, so its smallest share of a node stands for one task.
  local task_cpus = positive(job_rec.pn_min_cpus, UNSET_16) or 1
  merged.num_tasks = merged.num_tasks or math.ceil((merged.min_cpus or job_rec.min_cpus) / task_cpus)
  merged.cpus_per_task = merged.cpus_per_task or (task_cpus > 1 and task_cpus or nil)
  if (merged.tres_per_task or ""):find("gpu", 1, true) then -- it may have a task for each CPU
    merged.num_tasks, merged.cpus_per_task = merged.num_tasks * (merged.cpus_per_task or 1), nil
  end
  merged.environment, merged.user_name = environment, job_rec.user_name
  merged.shared = merged.shared or (environment[saved.EXCLUSIVE] == "1" and 0)
  -- Each of these two replaces the other.
  local sets_memory = merged.min_mem_per_node or merged.min_mem_per_cpu
  setmetatable(merged, {
    __index = function(_, field)
      if sets_memory and field:find("^min_mem_per_") then
        return nil
      end
      return job_rec[field]
    end,
  })
  local job = request.of_submission(merged, part_list)
  if not sets_memory then
    job.memory_per_node = positive(job.memory_per_node) -- a record has 0 there, for "not set"
  end
  job.is_update, job.part = true, positive(job_rec.het_job_id) and job_rec.het_job_offset
  job.array_tasks = positive(job_rec.array_job_id) and (positive(job_rec.array_task_cnt) or 1)
  return job
end

---@param site Site
---@param job_desc table what is to change
---@param job_rec table the job as it is
---@param part_list table<string, table>
---@param modify_uid number
---@return Request? nil if the update touches nothing that a rule can mind
function update.request(site, job_desc, job_rec, part_list, modify_uid)
  local changes = {}
  for field, unset in pairs(LIMITED_FIELDS) do
    local value = job_desc[field]
    changes[field] = value ~= unset and value or nil
  end
  if next(changes) == nil then
    return nil
  end
  local environment = saved.environment(site, positive(job_rec.array_job_id) or job_rec.job_id)
  local unnamed = changes.partition and { account = not changes.account, qos = not changes.qos }
  local job = of_record(changes, job_rec, part_list, environment)
  job.before, job.editor = of_record({}, job_rec, part_list, environment), text.number(modify_uid)
  job.unnamed, job.is_waived = unnamed, (job_rec.admin_comment or ""):find(WAIVER, 1, true) ~= nil
  return job
end

return update
