-- Appended to job_submit.lua: runs the hook many times on Slurm's own job_desc, and tells the user
-- the processor time for one, in the median batch and the fastest. What the rules change is put
-- back each time, but for the memory, which Lua cannot unset. Nothing is sent to the user or
-- the log.
local BATCHES, CALLS = 101, 200
local hook = slurm_job_submit

function slurm_job_submit(job_desc, part_list, uid)
  local tell, before = slurm.user_msg, {}
  for _, field in ipairs({ "array_inx", "time_limit", "pn_min_tmp_disk" }) do
    before[field] = job_desc[field]
  end
  before.exc_nodes = ""
  slurm.user_msg, slurm.log_info = function() end, function() end
  local took = {}
  for batch = 1, BATCHES do
    local start = os.clock()
    for _ = 1, CALLS do
      hook(job_desc, part_list, uid)
      for field, value in pairs(before) do
        job_desc[field] = value
      end
    end
    took[batch] = (os.clock() - start) / CALLS * 1e6
  end
  table.sort(took)
  slurm.user_msg = tell
  tell(("microseconds %.0f, at best %.0f"):format(took[(BATCHES + 1) / 2], took[1]))
  return 1
end
