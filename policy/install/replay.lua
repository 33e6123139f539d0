-- Runs past jobs through the rules.
local engine = require("engine")
local request = require("request")

local replay = {}

local LINE = "([^|\n]*)|([^|]*)|([^|]*)|([^|]*)|([^|]*)|([^|]*)|([^|]*)|([^|]*)|([^|]*)|([^|]*)|([^|]*)|([^|\n]*)\n"

---@param site Site
---@param rules Rule[]
---@param jobs string a line for each, with the fields of PastJob in cli/policy/history.hpp
---@return string[] "LINE ACTION RULE" for each event, where LINE counts from 0
function replay.events(site, rules, jobs)
  site.settings.mode = nil
  local policy, found, part_list, line = engine.prepare(site, rules), {}, {}, 0
  for name in pairs(site.cluster and site.cluster.partitions or {}) do
    part_list[name] = {}
  end
  for user, uid, account, qos, partition, nodes, cpus, memory, gpus, minutes, array, kind in jobs:gmatch(LINE) do
    nodes, cpus, memory = tonumber(nodes), tonumber(cpus), tonumber(memory)
    -- sacct keeps totals, so the job counts as spread evenly.
    local job = request.of_submission({
      user_name = user,
      user_id = tonumber(uid),
      account = account,
      qos = qos,
      partition = partition,
      min_nodes = nodes,
      max_nodes = nodes,
      cpus_per_task = math.ceil(cpus / nodes),
      min_mem_per_node = math.floor(memory / nodes),
      tres_per_job = gpus ~= "0" and "gres/gpu:" .. gpus or nil,
      time_limit = tonumber(minutes),
      array_inx = array,
    }, part_list)
    job.is_batch, job.memory_is_given = not kind:find("i"), true
    job.plan["stage-scratch"] = kind:find("s") and { "" } or nil
    for _, event in ipairs(engine.decide(policy, job).events) do
      found[#found + 1] = line .. " " .. event.action .. " " .. event.finding.setting
    end
    line = line + 1
  end
  return found
end

return replay
