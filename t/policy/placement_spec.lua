local hostlist = require("hostlist")
local plan = require("plan")
local support = require("support")

local function group(names, chip)
  local chips = { { name = chip, runs = { [chip] = true } } }
  local gres = { { name = "gpu", type = "", count = 1, model = chip, memory = 0, chips = chips } }
  return { names = names, partitions = { "gpu" }, cpus = 1, memory = 1, tmp_disk = 0, gres = gres }
end

local CLUSTER = {
  partitions = { gpu = {} },
  nodes = { group({ "v1", "v2", "v3" }, "sm_70"), group({ "a" }, "sm_80") },
}
local JOB = {
  partition = "gpu",
  tres_per_job = "gres/gpu=1",
  spank_job_env = { "STAGEHAND_PLAN=1;gpu-arch=sm_80" },
}

describe("placement", function()
  it("changes nothing on a second pass", function()
    local controller = support.controller({}, { cluster = CLUSTER })
    local once = controller.submit(support.merge(JOB, { exc_nodes = "x" })).job
    assert.equal("x,v[1-3]", once.exc_nodes)
    assert.equal("x,v[1-3]", controller.submit(once).job.exc_nodes)
  end)

  it("serves exempt users too", function()
    local controller = support.controller({ ["exempt.users"] = { "alice" } }, { cluster = CLUSTER })
    assert.equal("v[1-3]", controller.submit(JOB).job.exc_nodes)
  end)

  it("does not name a node that has left the cluster", function()
    local partition =
      require("partitions").index({ settings = {}, partitions = {}, cluster = CLUSTER }).gpu
    assert.same(
      { "v1", "v3" },
      require("gpu_fit").sort(partition, { archs = { "sm_80" } }, "a,v[1,3]").unfit
    )
  end)

  it("reads architectures as they are typed in the environment", function()
    local archs = plan.archs("7.0;SM_90a 8.6+PTX,gfx90a,a100", { a100 = "sm_80" })
    assert.same({ "sm_70", "sm_90a", "sm_86", "compute_86", "gfx90a", "sm_80" }, archs)
    assert.same({}, plan.archs("sm_70,auto", {}))
  end)
end)

describe("a host list", function()
  it("names the same nodes after it is compressed", function()
    local names = { "g10", "g9", "g08", "g09", "big", "r1n2", "r1n1", "g11" }
    local set = {}
    for _, name in ipairs(names) do
      set[name] = true
    end
    assert.same(set, hostlist.set(hostlist.compress(names)))
  end)
end)
