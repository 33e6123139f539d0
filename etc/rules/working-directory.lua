-- Looks at the working directory, and at the job's name.
local function is_below(path, directory)
  return (path .. "/"):sub(1, #directory + 1) == directory .. "/"
end

rule("where-jobs-work", function(job)
  if is_below(job.work_dir, "/archive") then
    return reject("the nodes do not mount /archive; submit from /scratch/" .. job.user)
  elseif job.name:find("^jupyter") and is_below(job.work_dir, "/home") then
    return warn("/home is slow for notebooks; start this one in /scratch/" .. job.user)
  end
end)
