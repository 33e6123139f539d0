local support = require("support")

local ARRAY = { array_inx = "1-100", tres_per_node = "gres:gpu:1", min_mem_per_node = 2048 }

local function array_of(controller, fields)
  return controller.submit(support.merge(ARRAY, fields or {})).job.array_inx
end

describe("partitions", function()
  local function controller()
    return support.controller({ ["array.max_running_gpu"] = 30 }, {
      partitions = {
        cpu = { ["array.max_running_gpu"] = 40 },
        gpu = { ["array.max_running_gpu"] = 10 },
        whole = { ["memory.max_per_node"] = 1024, ["array.max_running_gpu"] = 1 },
      },
    })
  end

  it("override the site's settings one key at a time", function()
    assert.equal("1-100%10", array_of(controller(), { partition = "gpu" }))
    assert.equal("1-100%30", array_of(controller(), { partition = "highmem" }))
    assert.equal("1-100%30", array_of(controller(), { partition = "added-later" }))
  end)

  it("are the reservation's, or else the default, for a job that names none", function()
    assert.equal("1-100%40", array_of(controller()))
    assert.equal("1-100%10", array_of(controller(), { reservation = "course" }))
  end)

  it("in a list give the strictest fix, told once", function()
    local result = controller().submit(support.merge(ARRAY, { partition = "cpu,gpu" }))
    assert.same({ "1-100%10", "cpu,gpu" }, { result.job.array_inx, result.job.partition })
    assert.matches("^stagehand: throttled to %%10[^\n]*$", result.said)
  end)

  it("that refuse the job are dropped, and their fixes with them", function()
    local result = controller().submit(support.merge(ARRAY, { partition = "whole,gpu,highmem" }))
    assert.same({ "1-100%10", "gpu,highmem" }, { result.job.array_inx, result.job.partition })
    assert.matches("sent to partition gpu,highmem, not whole: memory.max_per_node", result.said)
  end)

  it("that could never run the job are not all that it is left with", function()
    assert.equal(2044, controller().submit(support.merge(ARRAY, { partition = "whole,cpu" })).code)
  end)
end)

describe("exemptions", function()
  it("cover root, unless the site lists other users", function()
    assert.equal("1-100", array_of(support.controller(), { user_name = "root" }))
    assert.equal(
      "1-100%20",
      array_of(support.controller({ ["exempt.users"] = {} }), { user_name = "root" })
    )
  end)

  it("go by user, uid, account or QOS, named or default", function()
    local controller = support.controller({
      ["exempt.users"] = { "bob", "1234" },
      ["exempt.accounts"] = { "Staff" },
      ["exempt.qos"] = { "burst" },
    })
    for field, value in pairs({
      user_name = "bob",
      user_id = 1234,
      account = "STAFF",
      default_account = "staff",
      qos = "burst",
      default_qos = "burst",
    }) do
      assert.equal("1-100", array_of(controller, { [field] = value }))
    end
    assert.equal("1-100%20", array_of(controller, { account = "lab", default_account = "staff" }))
  end)

  it("can be for one rule, or one partition, and add to the site's", function()
    local controller = support.controller(
      { ["memory.exempt.users"] = { "alice" }, ["memory.max_per_node"] = 1 },
      { partitions = { gpu = { ["exempt.users"] = { "alice" } } } }
    )
    assert.equal("1-100%20", array_of(controller))
    assert.equal("1-100", array_of(controller, { partition = "gpu" }))
    assert.equal(
      0,
      controller.submit(support.merge(ARRAY, { partition = "gpu", user_name = "root" })).code
    )
  end)
end)

describe("a faulty rule", function()
  for title, check in pairs({
    ["that raises an error"] = function()
      error("100%s wrong")
    end,
    ["that gives a malformed finding"] = function()
      return { action = "reject" }
    end,
  }) do
    it(title .. " is logged and skipped, and the others still run", function()
      local rules = { { name = "faulty", defaults = {}, check = check }, (require("rules.array")) }
      local result = support.controller({}, { rules = rules }).submit(ARRAY)
      assert.same({ 0, "1-100%20" }, { result.code, result.job.array_inx })
      assert.matches("^stagehand: rule faulty was skipped: [^\n]*$", result.log)
    end)
  end
end)

describe("a site script", function()
  local function controller(source)
    return support.controller({}, { site_script = { path = "/site.lua", source = source } })
  end

  it("runs first, and the limits hold for what it makes", function()
    local source =
      "#!/usr/bin/lua\nfunction slurm_job_submit(job) job.array_inx = '1-50' return 0 end"
    assert.equal("1-50%20", array_of(controller(source)))
  end)

  it("can reject a job or an update", function()
    local strict = controller(
      "function slurm_job_submit() return 2002 end function slurm_job_modify() return -1 end"
    )
    assert.equal(2002, strict.submit(ARRAY).code)
    assert.equal(-1, strict.update({}, {}).code)
  end)

  it("reaches its own hooks by name", function()
    local source = "function slurm_job_submit() return 0 end"
      .. " function slurm_job_modify(job, _, list) return slurm_job_submit(job, list) end"
    local result = controller(source).update({}, {})
    assert.same({ 0, "", "" }, { result.code, result.said, result.log })
  end)

  it("that fails, as it loads or as it runs, does not turn the policy off", function()
    for _, source in ipairs({ "error('no')", "function slurm_job_submit() error('no') end" }) do
      local result = controller(source).submit(ARRAY)
      assert.same({ 0, "1-100%20" }, { result.code, result.job.array_inx })
      assert.equal("stagehand: site_script was skipped: /site.lua:1: no", result.log)
    end
  end)
end)

it("no message carries a terminal escape", function()
  local result =
    support.controller({ ["memory.action"] = "reject" }).submit({ partition = "\27[2J\n%s" })
  assert.matches("partition \\x1b[2J\\x0a%s:", result.said, 1, true)
end)
