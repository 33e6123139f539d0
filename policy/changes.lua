-- How what the rules have changed gets back into Slurm's job_desc.
local request = require("request")
local saved = require("saved")
local text = require("text")
local tres = require("tres")

local changes = {}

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
  cpus_per_gpu = function(job_desc, job)
    job_desc.cpus_per_tres = tres.with_count(nil, "gpu", job.cpus_per_gpu)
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
    if (job.least_time or 0) > job.time then
      job_desc.time_min = job.time
    elseif not job.least_time and not request.minutes(job_desc.time_limit) and request.has_deadline(job) then
      -- Slurm cancels a job whose least time would pass its deadline. This keeps that time as it was.
      local default = request.minutes((job.part_list[job.partitions[1] or ""] or {}).default_time)
      job_desc.time_min = math.min(job.time, default and default < math.huge and default or 1)
    end
    job_desc.time_limit = job.time
  end,
}

-- Slurm's names for those that go back as they are.
local PLAIN = {
  account = "account",
  exc_nodes = "exc_nodes",
  features = "features",
  max_nodes = "max_nodes",
  memory_per_cpu = "min_mem_per_cpu",
  memory_per_node = "min_mem_per_node",
  min_nodes = "min_nodes",
  named_qos = "qos",
  pn_min_tmp_disk = "pn_min_tmp_disk",
  prefer = "prefer",
  tasks_per_node = "ntasks_per_node",
}

---@param job Request
---@param field string
function changes.write(job, field)
  if PLAIN[field] then
    job.job_desc[PLAIN[field]] = job[field]
  else
    WRITERS[field](job.job_desc, job)
  end
end

---A job's record does not show --exclusive, which an update has to count. A job may have inherited
---the variable from the job that submits it.
---@param job Request
function changes.note_exclusive(job)
  local environment = job.script and job.job_desc.environment
  if environment and (job.exclusive or environment[saved.EXCLUSIVE]) then
    environment[saved.EXCLUSIVE] = job.exclusive and "1" or "0"
  end
end

return changes
