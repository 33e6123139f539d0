-- A job as plain values. This is the only file that knows the fields of Slurm's job_desc.
local accounting = require("accounting")
local array_spec = require("array_spec")
local hostlist = require("hostlist")
local memo = require("memo")
local plan = require("plan")
local text = require("text")
local tres = require("tres")

local request = {}

local parsed_array = memo(function(spec)
  return { array_spec.parse(spec) }
end)

---What was not asked for is nil. Sizes are in megabytes, and a size of 0 is the whole node.
---@class Request
---@field user string?
---@field uid string?
---@field account string?
---@field qos string?
---@field partitions string[] the default partition, if none was named
---@field implied_partition string? set if none was named
---@field plan Plan
---@field is_batch boolean
---@field script string? of a heterogeneous job, only the first component has it
---@field time number? in minutes; math.huge for no limit
---@field least_time number? as given to --time-min
---@field reservation string?
---@field part_list table<string, table> Slurm's, of the partitions that the user may use
---@field job_desc table
---@field accounts string[] its own, then those above it; the engine fills it in
---@field tmp_disk number?
---@field nodelist string? as given to -w
---@field named_nodes number how many that names
---@field excluded string? as given to -x
---@field gpu_type string?
---@field indices string? of an array
---@field array_tasks number?
---@field throttle number?
---@field min_nodes number?
---@field max_nodes number?
---@field tasks number?
---@field tasks_per_node number?
---@field tasks_per_gpu number?
---@field sockets_per_node number?
---@field threads_per_core number?
---@field one_task_per_core boolean
---@field cpus_per_task number?
---@field cpus_per_node number?
---@field cpus_per_gpu number?
---@field gpus_per_job number?
---@field gpus_per_node number?
---@field gpus_per_socket number?
---@field gpus_per_task number?
---@field shares_gpu boolean
---@field exclusive boolean
---@field memory_per_node number?
---@field memory_per_cpu number?
---@field memory_per_gpu number?
---@field is_update boolean? it is read from a job's record
---@field before Request? the job as it is, if this is what scontrol update would make of it
---@field editor string? the uid that makes the update
---@field is_waived boolean?
---@field memory_is_given boolean? by a rule
local Request = {}
Request.__index = Request

-- Slurm's "not set", by the width of the field.
local UNSET_16, UNSET_32 = 0xfffe, 0xfffffffe
local STAGING_MARK, WHOLE_NODES_MARK, WAIVER = "stagehand:staging", "stagehand:exclusive", "stagehand:waived"

---@param value number?
---@param unset number?
---@return number?
local function positive(value, unset)
  return value and value > 0 and value < (unset or math.huge) and value or nil
end

---@param value string?
---@return string?
local function filled(value)
  return value ~= "" and value or nil
end

---@param job_desc table
---@param part_list table<string, table>
---@return string?
local function implied_partition(job_desc, part_list)
  local reservation = job_desc.reservation
  reservation = reservation and slurm.reservations[reservation]
  if reservation and filled(reservation.partition) then
    return reservation.partition
  end
  for name, partition in pairs(part_list) do
    if partition.flag_default == 1 then
      return name
    end
  end
  return nil
end

---@param job_desc table
---@param script string?
---@return Plan
local function plan_of(job_desc, script)
  -- Slurm logs a line for each look at the environment of a job that has no script.
  return plan.from_plugin(job_desc.spank_job_env) or plan.from_environment(script and job_desc.environment or {})
end

---@param value number? a time limit of Slurm's
---@return number?
local function minutes(value)
  if not value or value == UNSET_32 then
    return nil
  end
  return positive(value, UNSET_32) or math.huge
end

---Slurm's own default time there, and the longest with which a job ever starts.
---@param name string a partition's
---@param partition Partition
---@return number
---@return number
function Request:slurm_times(name, partition)
  local live = self.part_list[name] or {}
  local most = minutes(live.max_time) or math.huge
  local longest = math.min(most, accounting.limit(self, partition, "time"))
  local reservation = self.reservation and slurm.reservations[self.reservation]
  if reservation and reservation.end_time then
    local left = reservation.end_time - math.max(reservation.start_time, os.time())
    longest = math.min(longest, math.max(1, math.floor(left / 60) - 1))
  end
  return minutes(live.default_time) or most, longest
end

---@param list string?
---@param name string?
---@return boolean
local function lists(list, name)
  return ("," .. (list or "") .. ","):lower():find("," .. (name or "") .. ",", 1, true) ~= nil
end

---Whether Slurm would ever start the job in a partition that it did not name.
---@param name string
---@return boolean
function Request:can_use(name)
  local live = self.part_list[name]
  if not live then
    return false
  end
  local function is_open(list)
    return not filled(list) or list:upper() == "ALL"
  end
  local is_allowed, is_denied = is_open(live.allow_accounts), false
  for _, account in ipairs(self.accounts) do
    is_allowed, is_denied =
      is_allowed or lists(live.allow_accounts, account), is_denied or lists(live.deny_accounts, account)
  end
  return is_allowed
    and not is_denied
    and (is_open(live.allow_qos) or not self.qos or lists(live.allow_qos, self.qos))
    and not (self.qos and lists(live.deny_qos, self.qos))
    and (self.least_time or self.time or 0) <= (minutes(live.max_time) or math.huge)
    and (self.min_nodes or 1) <= (positive(live.max_nodes) or math.huge)
end

---@param name string a partition's
---@return string? its nodes now; nil if the user cannot use it
---@return number how many those are
function Request:live_nodes(name)
  local live = self.part_list[name]
  return live and (live.nodes or "ALL"), live and live.total_nodes or 0
end

---@param name string a partition's
---@return number MaxMemPerNode
---@return number MaxMemPerCPU
function Request:slurm_memory_limits(name)
  local live = self.part_list[name] or {}
  return positive(live.max_mem_per_node) or math.huge, positive(live.max_mem_per_cpu) or math.huge
end

---Slurm shows only the number, so the script or the plugin has to tell.
---@return boolean
function Request:typed_megabytes()
  return (self.script or ""):find("%-%-mem[%a-]*[= ]+%d+[Mm]") ~= nil
    or plan.typed_megabytes(self.job_desc.spank_job_env)
end

---What few rules need is read only for them.
---@param field "features"|"prefer"|"tres_per_node"
---@return string?
function Request:asked(field)
  return self[field] or filled(self.job_desc[field])
end

---@param job_desc table
---@param part_list table<string, table>
---@return Request
function request.of_submission(job_desc, part_list)
  local per_node, uid = job_desc.tres_per_node, job_desc.user_id
  local named, script, nodelist = filled(job_desc.partition), job_desc.script or nil, filled(job_desc.req_nodes)
  local implied = not named and (implied_partition(job_desc, part_list) or "") or nil
  local job = setmetatable({
    job_desc = job_desc,
    part_list = part_list,
    user = job_desc.user_name,
    uid = uid and text.number(uid),
    account = filled(job_desc.account) or job_desc.default_account,
    qos = filled(job_desc.qos) or job_desc.default_qos,
    partitions = text.split(named or implied),
    implied_partition = implied,
    reservation = filled(job_desc.reservation),
    plan = plan_of(job_desc, script),
    script = script,
    is_batch = script ~= nil or (positive(job_desc.het_job_offset, UNSET_32) ~= nil and job_desc.std_in ~= nil),
    time = minutes(job_desc.time_limit),
    least_time = positive(job_desc.time_min, UNSET_32),
    tmp_disk = positive(job_desc.pn_min_tmp_disk, UNSET_32),
    nodelist = nodelist,
    named_nodes = nodelist and hostlist.count(nodelist) or 0,
    excluded = filled(job_desc.exc_nodes),
    min_nodes = positive(job_desc.min_nodes, UNSET_32),
    max_nodes = positive(job_desc.max_nodes, UNSET_32),
    tasks = positive(job_desc.num_tasks, UNSET_32),
    tasks_per_node = positive(job_desc.ntasks_per_node, UNSET_16),
    tasks_per_gpu = positive(job_desc.ntasks_per_tres, UNSET_16),
    threads_per_core = positive(job_desc.threads_per_core, 0x8000),
    one_task_per_core = job_desc.ntasks_per_core == 1,
    cpus_per_task = positive(job_desc.cpus_per_task, UNSET_16),
    cpus_per_node = positive(job_desc.pn_min_cpus, UNSET_16),
    cpus_per_gpu = positive(tres.gpus(job_desc.cpus_per_tres)),
    exclusive = job_desc.shared == 0,
    gpus_per_node = positive(tres.gpus(per_node)),
    -- Never pn_min_memory: its flag bit does not survive Lua's numbers.
    memory_per_node = job_desc.min_mem_per_node,
    memory_per_cpu = job_desc.min_mem_per_cpu,
    memory_per_gpu = tres.gpus(job_desc.mem_per_tres),
  }, Request)
  local per_job, per_task, per_socket = job_desc.tres_per_job, job_desc.tres_per_task, job_desc.tres_per_socket
  job.gpus_per_job = positive(tres.gpus(per_job))
  job.gpus_per_task = positive(tres.gpus(per_task))
  job.gpus_per_socket = positive(tres.gpus(per_socket))
  job.sockets_per_node = per_socket and positive(job_desc.sockets_per_node, UNSET_16)
  job.gpu_type = tres.gpu_type(per_node or per_job or per_task or per_socket)
  job.shares_gpu = tres.shares_gpu(per_node) or tres.shares_gpu(per_job) or tres.shares_gpu(per_task)
  local spec = filled(job_desc.array_inx)
  if spec then
    local parsed = parsed_array(spec)
    job.indices, job.array_tasks, job.throttle = parsed[1], parsed[2], parsed[3]
  end
  return job
end

-- The fields of an update that can take a job over a limit, each with its "not set" if a number.
local LIMITED_FIELDS = {
  account = false,
  qos = false,
  partition = false,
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
---@return Request
local function of_record(merged, job_rec, part_list)
  -- A record shows CPUs but no tasks, so its smallest share of a node stands for one task.
  local task_cpus = positive(job_rec.pn_min_cpus, UNSET_16) or 1
  merged.num_tasks = merged.num_tasks or math.ceil((merged.min_cpus or job_rec.min_cpus) / task_cpus)
  merged.cpus_per_task = merged.cpus_per_task or (task_cpus > 1 and task_cpus or nil)
  if merged.tres_per_task then -- it may have a task for each CPU
    merged.num_tasks, merged.cpus_per_task = merged.num_tasks * (merged.cpus_per_task or 1), nil
  end
  merged.shared = merged.shared or ((job_rec.admin_comment or ""):find(WHOLE_NODES_MARK, 1, true) and 0)
  -- Each of these two replaces the other.
  local sets_memory = merged.min_mem_per_node or merged.min_mem_per_cpu
  setmetatable(merged, {
    __index = function(_, field)
      if field == "environment" or (sets_memory and field:find("^min_mem_per_")) then
        return nil
      end
      return job_rec[field]
    end,
  })
  local job = request.of_submission(merged, part_list)
  if job.memory_per_gpu and not sets_memory then
    job.memory_per_node = positive(job.memory_per_node) -- a record has 0 there, for "not set"
  end
  job.is_update = true
  return job
end

---The job as it would be after the update; nil if the update touches nothing that is limited.
---@param job_desc table what is to change
---@param job_rec table the job as it is
---@param part_list table<string, table>
---@param modify_uid number
---@return Request?
function request.of_update(job_desc, job_rec, part_list, modify_uid)
  local changes = {}
  for field, unset in pairs(LIMITED_FIELDS) do
    local value = job_desc[field]
    changes[field] = value ~= unset and value or nil
  end
  if next(changes) == nil then
    return nil
  end
  local job = of_record(changes, job_rec, part_list)
  job.before, job.editor = of_record({}, job_rec, part_list), text.number(modify_uid)
  job.is_waived = (job_rec.admin_comment or ""):find(WAIVER, 1, true) ~= nil
  return job
end

---How each field that a rule may change gets back to Slurm.
---@type table<string, fun(job_desc: table, job: Request)>
local WRITERS = {
  partitions = function(job_desc, job)
    job_desc.partition = table.concat(job.partitions, ",")
  end,
  throttle = function(job_desc, job)
    job_desc.array_inx = job.indices .. "%" .. text.number(job.throttle)
  end,
  memory_per_gpu = function(job_desc, job)
    job_desc.mem_per_tres = tres.with_count(nil, "gpu", job.memory_per_gpu)
  end,
  scratch_gres = function(job_desc, job)
    job_desc.tres_per_node = tres.with_count(job_desc.tres_per_node, job.scratch_gres.name, job.scratch_gres.count)
  end,
  gpus_per_node = function(job_desc, job)
    job_desc.tres_per_node = tres.with_count(job_desc.tres_per_node, "gpu", job.gpus_per_node)
    if job.gpu_type then
      job_desc.tres_per_node = tres.with_type(job_desc.tres_per_node, job.gpu_type)
    end
  end,
  gpu_type = function(job_desc, job)
    for _, field in ipairs({ "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task" }) do
      if job_desc[field] then
        job_desc[field] = tres.with_type(job_desc[field], job.gpu_type)
      end
    end
  end,
  time = function(job_desc, job)
    job_desc.time_limit = job.time
    if (job.least_time or 0) > job.time then
      job_desc.time_min = job.time
    end
  end,
}

-- Slurm's names for those that go back as they are.
local PLAIN = {
  excluded = "exc_nodes",
  features = "features",
  max_nodes = "max_nodes",
  memory_per_cpu = "min_mem_per_cpu",
  memory_per_node = "min_mem_per_node",
  min_nodes = "min_nodes",
  prefer = "prefer",
  tasks_per_node = "ntasks_per_node",
  tmp_disk = "pn_min_tmp_disk",
}

---@param job_desc table
---@param job Request
---@param field string
function request.write(job_desc, job, field)
  if PLAIN[field] then
    job_desc[PLAIN[field]] = job[field]
  else
    WRITERS[field](job_desc, job)
  end
end

---@param job_desc table
---@param mark string
local function add_mark(job_desc, mark)
  local comment = filled(job_desc.admin_comment)
  if not (comment and comment:find(mark, 1, true)) then
    job_desc.admin_comment = (comment and comment .. " " or "") .. mark
  end
end

---No command shows a job's plan, and its record does not show --exclusive, so its comment does.
---@param job_desc table
---@param job Request
function request.mark(job_desc, job)
  if job.plan["stage-scratch"] and not job.is_update then
    add_mark(job_desc, STAGING_MARK)
  end
  if job.exclusive and not job.is_update then
    add_mark(job_desc, WHOLE_NODES_MARK)
  end
end

return request
