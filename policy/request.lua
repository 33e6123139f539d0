-- A job as plain values, read from Slurm's job_desc.
local array_spec = require("array_spec")
local hostlist = require("hostlist")
local memo = require("memo")
local plan = require("plan")
local text = require("text")
local tres = require("tres")

local request = {}

---What was not asked for is nil. Sizes are in megabytes, and a size of 0 is the whole node.
---@class Request
---@field job_desc table
---@field part_list table<string, table> Slurm's, of the partitions that the user may use
---@field user string?
---@field uid string?
---@field account string? named, or the user's default
---@field named_account string?
---@field named_qos string?
---@field accounts string[] its own, then those above it; accounting.place fills in these three
---@field association Limits
---@field qos string?
---@field partitions string[] the default partition, if none was named
---@field implied_partition string? set if none was named
---@field plan Plan
---@field is_batch boolean
---@field script string? of a heterogeneous job, only the first part has it
---@field part number? of a heterogeneous job, counted from 0
---@field earlier_parts table<string, number>[]? the GPUs that each can get, by partition
---@field time number? in minutes; math.huge for no limit
---@field least_time number? as given to --time-min
---@field reservation string?
---@field nodelist string? as given to -w
---@field named_nodes number how many that names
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
---@field asks_for_gpu boolean or for a part of one
---@field exclusive boolean
---@field memory_per_node number?
---@field memory_per_cpu number?
---@field memory_per_gpu number?
---@field memory_is_given boolean? by a rule
---@field account_is_given boolean? by a rule
---@field is_update boolean? it is read from a job's record
---@field before Request? the job as it is, if this is what scontrol update would make of it
---@field editor string? the uid that makes the update
---@field unnamed table<"account"|"qos", boolean>? what an update to another partition does not name again
---@field is_waived boolean?
---@field is_in_view boolean? site/view.lua shows it as it is now

-- Slurm's "not set", by the width of the field.
local UNSET_16, UNSET_32 = 0xfffe, 0xfffffffe
request.UNSET_16, request.UNSET_32 = UNSET_16, UNSET_32

local huge = math.huge
local partition_names = memo(text.split)
local parsed_array = memo(function(spec)
  return { array_spec.parse(spec) }
end)

---@param value number?
---@param unset number?
---@return number?
local function positive(value, unset)
  return value and value > 0 and value < (unset or huge) and value or nil
end

---@param value string?
---@return string?
local function filled(value)
  return value ~= "" and value or nil
end

---@param value number? a time limit of Slurm's
---@return number?
local function minutes(value)
  return value and value ~= UNSET_32 and (positive(value, UNSET_32) or huge) or nil
end

request.positive, request.minutes = positive, minutes

---@param reservation string?
---@param part_list table<string, table>
---@return string
local function implied_partition(reservation, part_list)
  local reserved = reservation and slurm.reservations[reservation]
  if reserved and filled(reserved.partition) then
    return reserved.partition
  end
  for name, partition in pairs(part_list) do
    if partition.flag_default == 1 then
      return name
    end
  end
  return ""
end

local last_user = {}

---Slurm asks the name service at each read of user_name, and one user's jobs tend to come together.
---@param job_desc table
---@param uid string?
---@return string?
local function user_name(job_desc, uid)
  local name, now = rawget(job_desc, "user_name"), os.time()
  if not name and (uid ~= last_user.uid or now ~= last_user.time) then
    last_user = { uid = uid, time = now, name = job_desc.user_name }
  end
  return name or last_user.name
end

---What few rules need is read only for them.
---@param job Request
---@param field "features"|"prefer"|"tres_per_node"|"exc_nodes"|"name"|"work_dir"
---@return string?
function request.asked(job, field)
  return job[field] or filled(job.job_desc[field])
end

---@param job Request
---@return number? as given to --tmp
function request.tmp_disk(job)
  return job.pn_min_tmp_disk or positive(job.job_desc.pn_min_tmp_disk, UNSET_32)
end

---Slurm shows only the number, so the script or the plugin has to tell.
---@param job Request
---@return boolean
function request.typed_megabytes(job)
  return (job.script or ""):find("%-%-mem[%a-]*[= ]+%d+[Mm]") ~= nil
    or plan.has_hint(job.job_desc.spank_job_env, "MEGABYTES")
end

---Slurm does not show Lua a deadline, so the script's directives or the plugin have to tell.
---@param job Request
---@return boolean
function request.has_deadline(job)
  local script = job.script or ""
  for line in (script:find("--dea", 1, true) and script or ""):gmatch("[^\n]+") do
    if line:find("^%s*[^#%s]") then
      break
    elseif line:find("^#SBATCH[^#]-%s%-%-dea") then
      return true
    end
  end
  return plan.has_hint(job.job_desc.spank_job_env, "DEADLINE")
end

---@param job Request
---@param job_desc table
local function read_gpus(job, job_desc)
  local per_node, per_job = job_desc.tres_per_node, job_desc.tres_per_job
  local per_task, per_socket = job_desc.tres_per_task, job_desc.tres_per_socket
  job.tasks_per_gpu = positive(job_desc.ntasks_per_tres, UNSET_16)
  if per_node or per_job or per_task or per_socket then
    job.gpus_per_node = per_node and positive(tres.gpus(per_node))
    job.gpus_per_job = per_job and positive(tres.gpus(per_job))
    job.gpus_per_task = per_task and positive(tres.gpus(per_task))
    job.gpus_per_socket = per_socket and positive(tres.gpus(per_socket))
    job.sockets_per_node = per_socket and positive(job_desc.sockets_per_node, UNSET_16)
    job.gpu_type = tres.gpu_type(per_node)
      or tres.gpu_type(per_job)
      or tres.gpu_type(per_socket)
      or tres.gpu_type(per_task)
    job.shares_gpu = tres.shares_gpu(per_node) or tres.shares_gpu(per_job) or tres.shares_gpu(per_task) or false
  end
  local counted = job.gpus_per_job or job.gpus_per_task or job.tasks_per_gpu or job.gpus_per_node or job.gpus_per_socket
  job.asks_for_gpu = counted ~= nil or job.shares_gpu
  job.cpus_per_gpu = positive(tres.gpus(job_desc.cpus_per_tres))
  job.memory_per_gpu = tres.gpus(job_desc.mem_per_tres)
end

---@param job_desc table
---@param part_list table<string, table>
---@return Request
function request.of_submission(job_desc, part_list)
  local uid, account = text.number(job_desc.user_id), filled(job_desc.account)
  local reservation = filled(job_desc.reservation)
  local named, script, nodelist = filled(job_desc.partition), job_desc.script or nil, filled(job_desc.req_nodes)
  local implied, part = not named and implied_partition(reservation, part_list) or nil, job_desc.het_job_offset
  part = part and part < UNSET_32 and part or nil
  local job = {
    job_desc = job_desc,
    part_list = part_list,
    user = user_name(job_desc, uid),
    uid = uid,
    account = account or job_desc.default_account,
    named_account = account,
    named_qos = filled(job_desc.qos),
    partitions = partition_names(named or implied),
    implied_partition = implied,
    reservation = reservation,
    -- Slurm logs a line for each look at the environment of a job that has no script.
    plan = plan.from_plugin(job_desc.spank_job_env) or plan.from_environment(script and job_desc.environment),
    script = script,
    part = part,
    is_batch = script ~= nil or ((part or 0) > 0 and job_desc.std_in ~= nil),
    time = minutes(job_desc.time_limit),
    least_time = positive(job_desc.time_min, UNSET_32),
    nodelist = nodelist,
    named_nodes = nodelist and hostlist.count(nodelist) or 0,
    min_nodes = positive(job_desc.min_nodes, UNSET_32),
    max_nodes = positive(job_desc.max_nodes, UNSET_32),
    tasks = positive(job_desc.num_tasks, UNSET_32),
    tasks_per_node = positive(job_desc.ntasks_per_node, UNSET_16),
    threads_per_core = positive(job_desc.threads_per_core, 0x8000),
    one_task_per_core = job_desc.ntasks_per_core == 1,
    cpus_per_task = positive(job_desc.cpus_per_task, UNSET_16),
    cpus_per_node = positive(job_desc.pn_min_cpus, UNSET_16),
    exclusive = job_desc.shared == 0,
    shares_gpu = false,
    -- Never pn_min_memory: its flag bit does not survive Lua's numbers.
    memory_per_node = job_desc.min_mem_per_node,
    memory_per_cpu = job_desc.min_mem_per_cpu,
  }
  read_gpus(job, job_desc)
  local spec = filled(job_desc.array_inx)
  if spec then
    local parsed = parsed_array(spec)
    job.indices, job.array_tasks, job.throttle = parsed[1], parsed[2], parsed[3]
  end
  return job
end

return request
