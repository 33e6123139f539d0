-- Runs past jobs through the rules. sacct keeps what a job got, and not always what it asked for.
local accounting = require("accounting")
local copy_of = require("copy_of")
local engine = require("engine")
local limits = require("limits")
local memory = require("memory")
local plan = require("plan")
local request = require("request")

local replay = {}

local LINE = ("([^|\n]*)|"):rep(13) .. "([^|\n]*)\n"
local A_YEAR = 365 * 1440 -- what Slurm gives a job without a limit

---@param encoded string
---@return string
local function decoded(encoded)
  return (encoded:gsub("%%(%x%x)", function(digits)
    return string.char(tonumber(digits, 16))
  end))
end

---@param words string the --stage options of a command line, each encoded and after a space
---@return boolean
local function copies(words)
  local options = {}
  for word in words:gmatch("%S+") do
    local name, value = decoded(word):match("^%-%-([^=]*)=?(.*)")
    options[name] = { value }
  end
  return plan.copies(options)
end

---@param job Request spread evenly, with its memory by the node
---@param partition Partition
---@return boolean
local function has_default_memory(job, partition)
  local unit, size = memory.slurm_default(job, partition)
  local count = unit == memory.CPU and job.cpus_per_task or unit == memory.GPU and job.gpus_per_job / job.min_nodes or 1
  local is_default = unit and math.floor(size * count) == job.memory_per_node
  for _, shape in ipairs(not unit and partition.shapes or {}) do
    is_default = is_default or shape.memory == job.memory_per_node
  end
  return is_default or job.memory_per_node == 0
end

---A value that is Slurm's default was most likely not asked for, unless the command line has it.
---@param policy Policy
---@param job Request as sacct tells of it
---@param typed string
---@return Request? nil if it is the same
local function without_defaults(policy, job, typed)
  local name, bare, is_all = job.partitions[1] or "", copy_of(job), typed:find("c") ~= nil
  local partition = policy.partitions[name]
  accounting.place(policy.accounting, job, name)
  local default, longest = limits.times(job, partition, name)
  local is_default = job.time == math.min(default, longest) or math.min(job.time or A_YEAR, default) >= A_YEAR
  if not typed:find("t") and (is_all or is_default) then
    bare.time = nil
  end
  if not typed:find("m") and (is_all or has_default_memory(job, partition)) then
    bare.memory_per_node = nil
  end
  if not typed:find("p") and not job.partitions[2] and (job.part_list[name] or {}).flag_default == 1 then
    bare.implied_partition = name
  end
  bare.named_account = (typed:find("a") or not is_all) and job.named_account or nil
  return (is_all or bare.time ~= job.time or not bare.memory_per_node or bare.implied_partition) and bare or nil
end

---@param policy Policy
---@param job Request
---@param counts_gpus boolean
---@return Request[] other readings of a job that is refused
local function kinder_readings(policy, job, counts_gpus)
  local readings, partition = {}, policy.partitions[job.partitions[1] or ""]
  for _, shape in ipairs((job.asks_for_gpu or not counts_gpus) and not job.gpu_type and partition.shapes or {}) do
    for kind in shape.types:gmatch("([^,]*),") do
      local reading = copy_of(job)
      reading.gpus_per_node, reading.gpu_type = not job.asks_for_gpu and 1 or nil, kind ~= "" and kind or nil
      reading.asks_for_gpu, readings[#readings + 1] = true, shape.gpus > 0 and reading or nil
    end
  end
  return readings
end

---@param policy Policy
---@param job Request
---@param typed string
---@param counts_gpus boolean
---@param minds_names boolean whether a rule may ask if the account or the QOS was named
---@return Decision for the likeliest reading of the job, or else for one that is refused
---@return boolean whether one reading is refused, and another is accepted
local function decide(policy, job, typed, counts_gpus, minds_names)
  local bare, is_all = without_defaults(policy, job, typed), typed:find("c")
  local decision, others = engine.decide(policy, bare or job, true), {}
  if decision.code then
    others = kinder_readings(policy, bare or job, counts_gpus)
    others[#others + 1] = bare and not is_all and job or nil
  elseif minds_names and not is_all then
    others[1] = copy_of(bare or job)
    others[1].named_account = typed:find("a") and job.named_account or nil
    others[1].named_qos = typed:find("q") and job.named_qos or nil
  end
  for _, reading in ipairs(others) do
    local other = engine.decide(policy, reading, true)
    if (other.code == nil) ~= (decision.code == nil) then
      return decision.code and decision or other, true
    end
  end
  return decision, false
end

---@param site Site
---@param rules Rule[]
---@param part_list table<string, table> as slurmctld would give it
---@param counts_gpus boolean whether accounting does
---@param jobs string a line for each, with the fields of PastJob in cli/policy/history.hpp
---@return string[] "LINE ACTION RULE" for each event, where LINE counts from 0
function replay.events(site, rules, part_list, counts_gpus, jobs)
  local policy, found, line, minds_names = engine.prepare(site, rules), {}, 0, false
  for _, file in ipairs(site.rule_files or {}) do
    minds_names = minds_names or file.source:find("names_[aq]") ~= nil
  end
  for user, uid, account, qos, partition, nodes, cpus, size, gpus, time, array, shown, name, dir in jobs:gmatch(LINE) do
    local typed, staging = shown:match("^(%S*)(.*)")
    nodes = tonumber(nodes)
    -- sacct keeps totals, so the job counts as spread evenly.
    local job = request.of_submission({
      user_name = user,
      user_id = tonumber(uid),
      account = decoded(account),
      default_qos = qos ~= "" and qos or nil,
      qos = (typed:find("q") or not typed:find("c")) and qos or nil,
      partition = partition,
      min_nodes = nodes,
      max_nodes = nodes,
      cpus_per_task = math.ceil(tonumber(cpus) / nodes),
      min_mem_per_node = typed:find("0") and 0 or math.floor(tonumber(size) / nodes),
      tres_per_job = gpus ~= "" and "gres/gpu:" .. gpus or nil,
      time_limit = tonumber(time),
      array_inx = array,
      shared = typed:find("x") and 0 or nil,
      name = decoded(name),
      work_dir = decoded(dir),
      spank_job_env = { "STAGEHAND_MEGABYTES=1" }, -- the unit that was typed is not known
    }, part_list)
    job.is_batch = not typed:find("i")
    job.nodelist = typed:find("w") and "" or nil
    job.plan = { ["stage-in"] = copies(staging) and { "" } or nil }
    local decision, is_unsure = decide(policy, job, typed, counts_gpus, minds_names)
    for _, event in ipairs(decision.events) do
      found[#found + 1] = line .. " " .. (is_unsure and "unsure" or event.action) .. " " .. event.finding.setting
    end
    for rule in pairs(decision.faults) do
      found[#found + 1] = line .. " skip " .. rule
    end
    line = line + 1
  end
  return found
end

return replay
