local support = require("support")

local GPU = { tres_per_node = "gres:gpu:1" }

local function submit(fields, settings, more)
  local job = support.merge({ array_inx = "1-100", min_mem_per_node = 1 }, fields)
  return support.controller(settings, more).submit(job)
end

describe("the array rule", function()
  it("throttles a GPU array to 20, and says so", function()
    local result = submit(GPU)
    assert.equal(0, result.code)
    assert.equal("1-100%20", result.job.array_inx)
    assert.equal(
      "stagehand: throttled to %20: array.max_running_gpu: a GPU array may run 20 tasks at once,"
        .. " and this one has no throttle; use --array=1-100%20",
      result.said
    )
  end)

  for _, way in ipairs({
    { "tres_per_node", "gres:gpu" },
    { "tres_per_node", "gpu:2" },
    { "tres_per_node", "gres/gpu:a100:2" },
    { "tres_per_node", "gres:nic:1,gres:gpu:1g.5gb" },
    { "tres_per_node", "gres:shard:2" },
    { "tres_per_node", "gres/mps:50" },
    { "tres_per_job", "gres:gpu:2" },
    { "tres_per_socket", "gres/gpu:1" },
    { "tres_per_task", "cpu=4,gres/gpu=1" },
    { "ntasks_per_tres", 2 },
    { "shared", 0 },
    { "partition", "whole" },
  }) do
    it(("counts %s=%s as asking for a GPU"):format(way[1], way[2]), function()
      assert.equal(
        "1-100%20",
        submit(support.merge({ partition = "gpu" }, { [way[1]] = way[2] })).job.array_inx
      )
    end)
  end

  it("leaves an array without GPUs alone", function()
    for _, fields in ipairs({
      { partition = "gpu" },
      { tres_per_node = "gres:gpu:0" },
      { tres_per_node = "gres:gpufs:1" },
      { partition = "cpu", shared = 0 },
      { partition = "gpu", shared = 2 },
    }) do
      local result = submit(fields)
      assert.same({ "1-100", "" }, { result.job.array_inx, result.said })
    end
  end)

  for _, spelling in ipairs({
    "%",
    "%0",
    "%-1",
    "%abc",
    "%4294967296",
    "%2147483648",
    "%21",
    "%0%5",
  }) do
    it("replaces the throttle " .. spelling, function()
      assert.equal(
        "1-100%20",
        submit(support.merge(GPU, { array_inx = "1-100" .. spelling })).job.array_inx
      )
    end)
  end

  it("keeps the indices that follow a throttle, and reads only the first throttle", function()
    assert.equal(
      "1-9,20-90:2%20",
      submit(support.merge(GPU, { array_inx = "1-9%0,20-90:2%5" })).job.array_inx
    )
  end)

  it("leaves an array alone only if its throttle or its length is within the limit", function()
    for _, spec in ipairs({ "1-100%5", "1-100%20", "1-20", "[1-3]", "0-199:10", "1,5,9" }) do
      local result = submit(support.merge(GPU, { array_inx = spec }))
      assert.same({ spec, "" }, { result.job.array_inx, result.said })
    end
    assert.equal("0-20%20", submit(support.merge(GPU, { array_inx = "0-20" })).job.array_inx)
  end)

  it("knows an array that copies files by its plan, or by its environment", function()
    for _, fields in ipairs({
      { spank_job_env = { [0] = "STAGEHAND_PLAN=1;stage-scratch=;stage-in=a%3Bb" } },
      {
        spank_job_env = {
          [0] = "OTHER=1",
          "SPANK_STAGEHAND_PLAN=1;stage-scratch=;stage-out=result",
        },
      },
      { environment = { STAGEHAND_STAGE_IN = "*.in" } },
    }) do
      assert.matches(
        "^stagehand: throttled to %%20: array.max_running_staging",
        submit(fields).said
      )
    end
  end)

  it("does not take a job that copies nothing for one that stages", function()
    local only_scratch = { [0] = "STAGEHAND_PLAN=1;stage-scratch=;stage-scratch=10737418240B" }
    assert.equal("1-100", submit({ spank_job_env = only_scratch }).job.array_inx)
    local only_gpu = { [0] = "STAGEHAND_PLAN=1;gpu-arch=sm_80;gpu-check=%3Bstage-scratch=" }
    assert.equal("1-100", submit({ spank_job_env = only_gpu }).job.array_inx)
    assert.equal("1-100", submit({ environment = { STAGEHAND_STAGE_IN = "" } }).job.array_inx)
  end)

  it("applies the lowest limit that concerns the job", function()
    assert.equal("1-100%50", submit({}, { ["array.max_running"] = 50 }).job.array_inx)
    assert.equal("1-100%20", submit(GPU, { ["array.max_running"] = 50 }).job.array_inx)
    assert.equal("1-100%7", submit(GPU, { ["array.max_running"] = 7 }).job.array_inx)
    assert.equal("1-100", submit(GPU, { ["array.max_running_gpu"] = false }).job.array_inx)
  end)

  it("warns, rejects or keeps quiet as its action says", function()
    for action, expected in pairs({
      warn = { 0, "^stagehand: warning: array.*%%20$" },
      reject = { 2081, "^stagehand: rejected in partition cpu: array.*%%20$" },
      off = { 0, "^$" },
    }) do
      local result = submit(GPU, { ["array.action"] = action })
      assert.same({ expected[1], "1-100" }, { result.code, result.job.array_inx })
      assert.matches(expected[2], result.said)
    end
  end)
end)
