-- Routes jobs that name no partition: by account, by GPU type, and by time.
-- The policy leaves a job where it is if the other partition could not run it.
rule("choose-a-partition", function(job)
  if job.names_partition then
    return
  elseif job.account == "genomics" then
    return fix({ partition = "bigmem" }, "the account genomics has its own nodes")
  elseif job.gpu_type == "a100" then
    return fix({ partition = "gpu" }, "the A100s are in the partition gpu")
  elseif job.minutes and job.minutes > 24 * 60 then
    return fix({ partition = "long" }, "jobs of more than a day run in the partition long")
  end
end)
