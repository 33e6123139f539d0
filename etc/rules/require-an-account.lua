-- Requires --account in some partitions, even of a user who has a default account.
-- job.names_partition and job.names_qos work in the same way.
local CHARGED = { gpu = true, bigmem = true }

rule("name-the-account", function(job)
  if CHARGED[job.partition] and not job.names_account then
    return reject("add --account=PROJECT, since jobs in " .. job.partition .. " are charged to a project")
  end
end)
