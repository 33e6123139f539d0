-- What slurmdbd knows: the tree of accounts, and the limits under which a job would wait for ever.
local accounting = {}

---@class Accounting
---@field parents table<string, string> by account
---@field qos table<string, Limits>
---@field associations table<string, Limits> by "ACCOUNT USER", where they differ from the account's own, "ACCOUNT "
---@field enforced boolean
---@field operators table<string, true> by uid
---@field users table<string, string> the names of exempt users, by uid

---@class Limits
---@field time number?
---@field memory number? for a whole job
---@field memory_per_node number?
---@field gpus number?
---@field qos string? of an association that has only one
---@field over_partition boolean? of a QOS

local NONE = {}

---@type Accounting
accounting.NONE = { parents = NONE, qos = NONE, associations = NONE, enforced = false, operators = NONE, users = NONE }

---@param known Accounting
---@param account string?
---@return string[] the account, then those above it
function accounting.lineage(known, account)
  local names, name = {}, account and account:lower()
  while name and #names < 100 do
    names[#names + 1], name = name, known.parents[name]
  end
  return names
end

---@param known Accounting
---@param job Request
---@return Limits
function accounting.association(known, job)
  local account = job.accounts[1]
  return account and (known.associations[account .. " " .. (job.user or "")] or known.associations[account .. " "])
    or NONE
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
  return (own.over_partition and own[key])
    or partitions[key]
    or own[key]
    or accounting.association(known, job)[key]
    or math.huge
end

return accounting
