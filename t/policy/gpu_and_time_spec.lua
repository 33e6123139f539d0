local hostlist = require("hostlist")
local plan = require("plan")
local support = require("support")

local function submit(settings, job)
  return support.controller(support.merge({ ["memory.action"] = "off" }, settings)).submit(job)
end

describe("the GPU rules", function()
  it("keep a job's other GRES when they give it a GPU", function()
    local settings = { ["gpu.required"] = true, ["gpu.action"] = "fix" }
    local result = submit(settings, { partition = "gpu", tres_per_node = "gres/nic:1,gres/gpu:0" })
    assert.equal("gres/nic:1,gres/gpu:1", result.job.tres_per_node)
  end)

  it("refuse too many GPUs whatever the action", function()
    for _, action in ipairs({ "fix", "warn", "off" }) do
      local settings = { ["gpu.max_per_job"] = 2, ["gpu.action"] = action }
      assert.equal(2072, submit(settings, { tres_per_job = "gres/gpu=3" }).code)
    end
  end)

  it("judge a job in its new partition, not in the default one", function()
    local partitions = { cpu = { ["time.max"] = 10, ["time.action"] = "fix" } }
    local controller = support.controller(
      { ["gpu.default_partition"] = "gpu" },
      { partitions = partitions }
    )
    local job = controller.submit({ tres_per_job = "gres/gpu=1", time_limit = 60 }).job
    assert.same({ "gpu", 60 }, { job.partition, job.time_limit })
  end)
end)

describe("the time rules", function()
  it("give an interactive job the shorter of the two limits", function()
    local result = submit({ ["time.max"] = 600, ["interactive.max_time"] = 60 }, { script = false })
    assert.equal(60, result.job.time_limit)
  end)

  it("hold for each QOS of a list", function()
    local controller = support.controller({}, { by_qos = { short = { ["time.max"] = 10 } } })
    assert.equal(2051, controller.submit({ qos = "normal,short", time_limit = 50 }).code)
  end)

  it("do nothing when they are off", function()
    local result = submit({ ["time.max"] = 10, ["time.action"] = "off" }, { time_limit = 60 })
    assert.same({ 0, "" }, { result.code, result.said })
  end)
end)

describe("the advice on preemption", function()
  it("can be made a refusal", function()
    local settings = { ["preemptible.applies"] = true, ["preemptible.action"] = "reject" }
    assert.equal(2051, submit(settings, { time_limit = 121 }).code)
    assert.equal(0, submit(settings, { time_limit = 120 }).code)
  end)
end)

describe("the advice on -w", function()
  it("counts the nodes of any list", function()
    local counts = { a = 1, ["a,b"] = 2, ["g[01-04,09],big"] = 6, ["r[1-2]n[1-3]"] = 6 }
    for list, count in pairs(counts) do
      assert.equal(count, hostlist.count(list))
    end
  end)
end)

describe("a scratch size", function()
  it("is read from the plugin and from the environment", function()
    for typed, size in pairs({
      ["10737418240B"] = 10240,
      ["1.5gb"] = 1536,
      ["500"] = 500,
      ["1B"] = 1,
    }) do
      assert.equal(size, plan.megabytes({ ["stage-scratch"] = { typed } }, "stage-scratch"))
    end
    assert.is_nil(plan.megabytes({ ["stage-scratch"] = { "yes" } }, "stage-scratch"))
  end)
end)
