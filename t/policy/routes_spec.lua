local support = require("support")

local G = support.G

describe("a job is not sent to a partition", function()
  local function submit(fields, live)
    local source = 'rule("ours", function() return fix({ partition = "highmem" }, "go") end)'
    local more =
      { rule_files = { { path = "/rules.lua", source = source } }, live = { highmem = live } }
    return support
      .controller({}, more)
      .submit(support.merge({ partition = "gpu", min_mem_per_node = G }, fields))
  end

  it("unless that partition can run it", function()
    assert.equal(
      "highmem",
      submit({ cpus_per_task = 8, time_limit = 60 }, { max_time = 60 }).job.partition
    )
  end)

  for reason, case in pairs({
    ["its nodes do not have what the job asks for"] = { { tres_per_node = "gres/gpu:1" } },
    ["its longest time is 01:00:00"] = { { time_limit = 61 }, { max_time = 60 } },
    ["it does not allow that number of nodes"] = { { min_nodes = 3 }, { max_nodes = 2 } },
    ["it does not allow that amount of memory"] = { {}, { max_mem_per_node = 100 } },
    ["it does not admit the job's account"] = { { account = "art" }, { allow_accounts = "lab" } },
    ["it does not admit the job's QOS"] = { { qos = "low" }, { deny_qos = "low" } },
    ["it takes no new jobs"] = { {}, { state_up = 2 } },
  }) do
    it("where " .. reason, function()
      local result = submit(case[1], case[2])
      assert.same({ 0, "gpu" }, { result.code, result.job.partition })
      assert.equal(
        "stagehand: warning: ours: go (not sent to partition highmem: " .. reason .. ")",
        result.said
      )
    end)
  end

  it("whose nodes it excludes", function()
    assert.equal("gpu", submit({ exc_nodes = "[1-16]" }).job.partition)
  end)
end)

describe("a site's fix", function()
  local function submit(changes, fields)
    local source = 'rule("ours", function() return fix(' .. changes .. ', "better") end)'
    local more = {
      rule_files = { { path = "/rules.lua", source = source } },
      live = { gpu = { max_time = 10 } },
    }
    return support
      .controller({}, more)
      .submit(support.merge({ partition = "gpu", min_mem_per_node = G }, fields))
  end

  it("gives no more time than the partition allows", function()
    assert.equal(10, submit("{ minutes = 60 }", {}).job.time_limit)
  end)

  it("only warns if the job could not run with it", function()
    local result = submit('{ gpu_type = "h100" }', { tres_per_node = "gres/gpu:1" })
    assert.same({ 0, "gres/gpu:1" }, { result.code, result.job.tres_per_node })
    assert.matches(
      "warning: ours: better %(not given the GPU type h100, since partition gpu could not",
      result.said
    )
    result = submit('{ gpu_type = "a100" }', { tres_per_node = "gres/gpu:1" })
    assert.equal("gres/gpu:a100:1", result.job.tres_per_node)
  end)
end)

describe("gpu.max_cpus_per_gpu", function()
  local function code_of(fields)
    local live = { gpu = { max_mem_per_cpu = G } }
    local controller = support.controller({ ["gpu.max_cpus_per_gpu"] = 8 }, { live = live })
    local job = support.merge({ partition = "gpu", min_mem_per_node = G }, fields)
    return controller.submit(job).code
  end

  it("counts the whole node for an exclusive job that leaves GPUs unused", function()
    assert.equal(2069, code_of({ shared = 0, tres_per_node = "gres/gpu:1" }))
    assert.equal(0, code_of({ shared = 0, tres_per_node = "gres/gpu:4" }))
  end)

  it("counts the CPUs that Slurm adds for memory", function()
    assert.equal(0, code_of({ min_mem_per_node = 8 * G, tres_per_node = "gres/gpu:1" }))
    assert.equal(2069, code_of({ min_mem_per_node = 9 * G, tres_per_node = "gres/gpu:1" }))
  end)

  it("counts the GPUs of every node", function()
    assert.equal(0, code_of({ min_nodes = 2, num_tasks = 16, tres_per_node = "gres/gpu:1" }))
    assert.equal(2069, code_of({ min_nodes = 2, num_tasks = 17, tres_per_node = "gres/gpu:1" }))
  end)
end)
