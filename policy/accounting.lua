-- What slurmdbd knows: the tree of accounts, and the limits under which a job would wait for ever.
local accounting = {}

---@class Accounting
---@field parents table<string, string> by account
---@field qos table<string, Limits>
---@field associations table<string, Limits> by "ACCOUNT USER PARTITION"; by "ACCOUNT USER" where they
---  differ from the account's own, "ACCOUNT "
---@field enforced boolean the limits are
---@field needs_association boolean
---@field operators table<string, true> by uid
---@field users table<string, string> the names of exempt users, by uid

---@class Limits
---@field time number?
---@field memory number? for a whole job, as are gpus, cpus and nodes; each may also have
---  NAME_per_node, and a QOS least_NAME
---@field qos string? the default of an association
---@field allowed_qos string? of an association, with commas
---@field by_partition boolean? the user has associations with this account for single partitions
---@field only_by_partition boolean? and no other
---@field over_partition boolean? of a QOS
---@field lifts_max_time boolean? of a QOS with PartitionTimeLimit

local NONE = {}

---@type Accounting
accounting.NONE = { parents = NONE, qos = NONE, associations = NONE, operators = NONE, users = NONE }

---Works out the job's accounts, association and QOS, as they would be in that partition.
---@param known Accounting
---@param job Request
---@param partition string
function accounting.place(known, job, partition)
  local accounts, name = {}, job.account and job.account:lower()
  local key = name and name .. " " .. (job.user or "")
  local association = key and (known.associations[key] or known.associations[name .. " "]) or NONE
  while name and #accounts < 100 do
    accounts[#accounts + 1], name = name, known.parents[name]
  end
  -- Slurm tells the default QOS only for the account and the partition as they were typed.
  local is_as_typed = not (association.by_partition or job.account_is_given)
  association = association.by_partition and known.associations[key .. " " .. partition] or association
  local qos = job.named_qos or (is_as_typed and job.job_desc.default_qos) or association.qos
  job.accounts, job.association, job.qos = accounts, association, qos and qos:lower() or (known.qos.normal and "normal")
end

---Of the partition's QOS, the job's and its association, the first that sets a limit decides.
---@param job Request
---@param partition Partition
---@param key string of Limits
---@return number
function accounting.limit(job, partition, key)
  local known = partition.accounting
  if not known.enforced then
    return math.huge
  end
  local own, partitions = known.qos[job.qos or "normal"] or NONE, known.qos[partition.qos or ""] or NONE
  return (own.over_partition and own[key]) or partitions[key] or own[key] or job.association[key] or math.huge
end

---@param job Request
---@param partition Partition
---@return boolean? whether the partition's MaxTime does not hold for the job
function accounting.lifts_max_time(job, partition)
  return (partition.accounting.qos[job.qos or ""] or NONE).lifts_max_time
end

return accounting
