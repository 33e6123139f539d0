-- Forbids options. Members of the group hpc-staff may still use them.
rule("no-whole-nodes", { exempt = { groups = { "hpc-staff" } } }, function(job)
  if job.all_memory then
    return reject("--mem=0 takes all of a node's memory; ask for what the job needs")
  elseif job.exclusive then
    return reject("--exclusive is not allowed here; ask for the CPUs and GPUs that the job needs")
  elseif job.names_nodes then
    return reject("-w is not allowed here; choose nodes with --constraint")
  end
end)
