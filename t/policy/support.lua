-- A stand-in for slurmctld: it loads the hooks, and calls them with jobs as Slurm presents them.
local hooks = require("hooks")

local support = { G = 1024 }

local function nodes(partitions, cpus, gigabytes, gpus)
  local names = {}
  for number = 1, 16 do
    names[number] = tostring(number)
  end
  return {
    names = names,
    partitions = partitions,
    cpus = cpus,
    tmp_disk = 0,
    memory = gigabytes * support.G,
    gres = {
      gpus and { name = "gpu", type = "a100", count = gpus, model = "", memory = 0, chips = {} },
    },
  }
end

local CLUSTER = {
  partitions = {
    cpu = { exclusive = false },
    gpu = { exclusive = false },
    highmem = { exclusive = false },
    whole = { exclusive = true },
  },
  nodes = {
    nodes({ "cpu" }, 32, 256),
    nodes({ "gpu", "whole" }, 32, 256, 4),
    nodes({ "highmem" }, 64, 2048),
  },
}

local PART_LIST = {
  cpu = { flag_default = 1, total_nodes = 16 },
  gpu = { total_nodes = 16 },
  highmem = { total_nodes = 16 },
  whole = { total_nodes = 16 },
}

local UNSET = {
  min_nodes = 0xfffffffe,
  max_nodes = 0xfffffffe,
  num_tasks = 0xfffffffe,
  min_cpus = 0xfffffffe,
  cpus_per_task = 0xfffe,
  ntasks_per_node = 0xfffe,
  ntasks_per_tres = 0xfffe,
  pn_min_cpus = 0xfffe,
  sockets_per_node = 0xfffe,
  shared = 0xfffe,
}

---One table with the entries of all. Numbers become floats, as all of Slurm's are.
function support.merge(...)
  local merged = {}
  for _, part in ipairs({ ... }) do
    for key, value in pairs(part) do
      merged[key] = type(value) == "number" and value + 0.0 or value
    end
  end
  return merged
end

---@param settings table? the site's, by dotted name
---@param more table? fields of a Site; or `rules`, `cluster = false`, or `live` fields by partition
function support.controller(settings, more)
  local site =
    support.merge({ settings = settings or {}, partitions = {}, cluster = CLUSTER }, more or {})
  local said, log, part_list = {}, {}, {}
  for name, partition in pairs(PART_LIST) do
    part_list[name] = support.merge(partition, (site.live or {})[name] or {})
  end
  local provided = {
    reservations = { course = { partition = "gpu" } },
    user_msg = function(message)
      table.insert(said, message)
    end,
    log_info = function() end,
    log_error = function(pattern, ...)
      table.insert(log, pattern:format(...))
    end,
  }
  _G.slurm, _G.slurm_job_submit, _G.slurm_job_modify = provided, nil, nil
  hooks.install(site, site.rules or require("rules"))
  local submit, modify = _G.slurm_job_submit, _G.slurm_job_modify

  local function call(job, hook, ...)
    _G.slurm, said = provided, {}
    local code = hook(job, ...)
    if not (site.rules or site.site_script or site.rule_files) then
      assert(#log == 0, log[1]) -- the policy's own protection would hide a bug from the tests
    end
    return {
      code = code,
      job = job,
      said = table.concat(said, "\n"),
      log = table.concat(log, "\n"),
    }
  end
  local alice = { user_name = "alice", user_id = 1000 }
  return {
    submit = function(fields)
      return call(
        support.merge(UNSET, alice, { script = "#!/bin/sh" }, fields),
        submit,
        part_list,
        1000
      )
    end,
    update = function(record, changes, uid)
      local plain =
        { partition = "cpu", min_cpus = 1, pn_min_cpus = 1, min_nodes = 1, max_nodes = 0 }
      return call(
        support.merge(UNSET, changes),
        modify,
        support.merge(alice, plain, record),
        part_list,
        uid or 1000
      )
    end,
  }
end

return support
