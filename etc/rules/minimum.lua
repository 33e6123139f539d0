-- Sets minimums: one that refuses a job, and one that only advises.
rule("minimum-size", function(job)
  if job.partition == "bigmem" and job.memory_per_node < size("256G") then
    return reject("bigmem is for jobs of 256G or more; see https://example.org/queues")
  elseif job.array_size > 100 and job.minutes and job.minutes < 5 then
    return warn("this array has " .. job.array_size .. " very short tasks; let each do more of the work")
  end
end)
