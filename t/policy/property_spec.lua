-- Random jobs under random policies. TEST_SEED picks another sequence.
local support = require("support")

local G, ROUNDS = support.G, 3000
local SEED = tonumber(os.getenv("TEST_SEED") or "") or 1

-- Lua's own generator differs between versions. `false` stands for "leave it out".
local state = SEED % 2147483646 + 1
local function pick(...)
  state = state * 48271 % 2147483647
  return (select(state % select("#", ...) + 1, ...)) or nil
end

local function random_scope()
  return {
    ["array.action"] = pick(false, "fix", "reject"),
    ["array.max_running"] = pick(false, 5, 50),
    ["array.max_running_gpu"] = pick(false, 2, 30),
    ["memory.action"] = pick(false, "fix", "fix", "reject", "off"),
    ["memory.default"] = pick(false, G, 100 * G),
    ["memory.max_per_node"] = pick(false, 16 * G, 230 * G),
    ["memory.max_per_cpu"] = pick(false, false, 8 * G),
    ["memory.max_per_gpu"] = pick(false, false, 20 * G),
    ["time.action"] = pick(false, "fix"),
    ["time.default"] = pick(false, 30, 3000),
    ["time.max"] = pick(false, false, 600),
    ["interactive.max_time"] = pick(false, 480),
    ["gpu.action"] = pick(false, "fix", "fix"),
    ["gpu.required"] = pick(false, false, false, true),
    ["gpu.max_per_job"] = pick(false, false, 2),
    ["gpu.default_partition"] = pick(false, "gpu"),
    ["accounts.allow"] = pick(false, false, false, { "lab" }),
    ["memory.overflow_partition"] = pick(false, "cpu", "highmem"),
  }
end

-- One task, so that its share of a node needs no estimate.
local function random_job()
  local gpus, size = pick(false, 1, 4), pick(1, 6 * G, 50 * G, 240 * G)
  local job = {
    partition = pick(false, "cpu", "gpu", "cpu,gpu", "highmem,gpu,cpu"),
    array_inx = pick(false, "1-100", "1-100%0", "1-100%3", "1-100%99"),
    cpus_per_task = pick(1, 2, 8),
    time_limit = pick(false, 20, 500, 0xffffffff),
    account = pick("lab", "lab", "art"),
    script = pick("#!/bin/sh", "#!/bin/sh", false) or false,
  }
  job[pick("tres_per_node", "tres_per_job", "tres_per_task")] = gpus and "gres/gpu=" .. gpus
  local field =
    pick("comment", "min_mem_per_node", "min_mem_per_cpu", gpus and "mem_per_tres" or "comment")
  job[field] = field == "mem_per_tres" and "gres/gpu:" .. size or size
  return job, gpus
end

local function memory_of(job, gpus)
  return job.min_mem_per_node
    or (job.min_mem_per_cpu and job.min_mem_per_cpu * job.cpus_per_task)
    or (job.mem_per_tres and job.mem_per_tres:match("%d+") * gpus)
    or 0
end

local function for_accepted_jobs(check)
  local accepted = 0
  for round = 1, ROUNDS do
    local site, partitions =
      random_scope(), { cpu = random_scope(), gpu = random_scope(), highmem = {} }
    local controller = support.controller(site, { partitions = partitions })
    local job, gpus = random_job()
    local result = controller.submit(job)
    if result.code == 0 then
      accepted = accepted + 1
      check(
        { controller = controller, site = site, partitions = partitions, gpus = gpus },
        result.job,
        round
      )
    end
  end
  assert.is_true(accepted > ROUNDS / 5)
end

describe("with seed " .. SEED, function()
  it("a second pass changes nothing more", function()
    for_accepted_jobs(function(case, job, round)
      local again = case.controller.submit(job)
      assert.same(
        { 0, support.merge(job) },
        { again.code, support.merge(again.job) },
        "round " .. round
      )
    end)
  end)

  it("warn mode changes nothing, and predicts a refusal exactly when there would be one", function()
    for round = 1, ROUNDS do
      local site, more =
        random_scope(), { partitions = { cpu = random_scope(), gpu = random_scope() } }
      local job = random_job()
      local real = support.controller(site, more).submit(job)
      local tried = support.controller(support.merge(site, { mode = "warn" }), more).submit(job)
      assert.same(
        { 0, support.controller({}, { rules = {} }).submit(job).job },
        { tried.code, tried.job },
        "round " .. round
      )
      assert.equal(
        real.code ~= 0,
        tried.said:find("will be rejected", 1, true) ~= nil,
        "round " .. round
      )
      assert.equal(real.said == "", tried.said == "", "round " .. round)
    end
  end)

  it("no accepted job exceeds a limit of any of its partitions", function()
    for_accepted_jobs(function(case, job, round)
      case.gpus = case.gpus or (job.tres_per_node and 1)
      local memory = memory_of(job, case.gpus)
      local throttle = job.array_inx and tonumber(job.array_inx:match("%%([1-9]%d*)") or 100) or 0
      for name in (job.partition or "cpu"):gmatch("[^,]+") do
        local limits =
          support.merge({ ["array.max_running_gpu"] = 20 }, case.site, case.partitions[name])
        local function within(key, amount)
          assert.is_true(
            amount <= (limits[key] or math.huge),
            ("round %d: %s in %s"):format(round, key, name)
          )
        end
        within("memory.max_per_node", memory)
        within("memory.max_per_cpu", memory / job.cpus_per_task)
        within("memory.max_per_gpu", case.gpus and memory / case.gpus or 0)
        within("time.max", job.time_limit or math.huge)
        within("interactive.max_time", job.script and 0 or job.time_limit or math.huge)
        within("gpu.max_per_job", case.gpus or 0)
        assert.is_true(case.gpus ~= nil or not limits["gpu.required"], "round " .. round)
        assert.is_true(job.account == "lab" or not limits["accounts.allow"], "round " .. round)
        within("array.max_running", throttle)
        within("array.max_running_gpu", case.gpus and throttle or 0)
      end
    end)
  end)
end)
