local support = require("support")
local trial = require("install.trial")

local function files_with(source)
  return { { path = "/etc/rules.lua", source = source } }
end

local function controller(source, settings, more)
  more = support.merge({ rule_files = files_with(source) }, more or {})
  return support.controller(support.merge({ ["memory.action"] = "off" }, settings or {}), more)
end

local function one_rule(body, options)
  return ('rule("ours", %sfunction(job)\n%s\nend)'):format(options and options .. ", " or "", body)
end

describe("the job that a rule sees", function()
  local function shown(expression, fields)
    return controller(one_rule("return warn(tostring(" .. expression .. "))"))
      .submit(fields).said
      :match("ours: (.*)")
  end

  it("counts GPUs however they were asked for", function()
    for _, fields in ipairs({
      { tres_per_job = "gres/gpu=4" },
      { tres_per_node = "gres:gpu:a100:2", min_nodes = 2 },
      { tres_per_task = "cpu=1,gres/gpu=1", num_tasks = 4 },
      { tres_per_socket = "gres/gpu:2", sockets_per_node = 2 },
      { ntasks_per_tres = 2, num_tasks = 8 },
    }) do
      assert.equal("4", shown("job.gpus", support.merge({ partition = "gpu" }, fields)))
    end
  end)

  it("gives memory by the node however it was asked for", function()
    for _, fields in ipairs({
      { min_mem_per_node = 8192 },
      { min_mem_per_cpu = 2048, cpus_per_task = 4 },
      { mem_per_tres = "gres/gpu:4096", tres_per_node = "gres/gpu:2", partition = "gpu" },
    }) do
      assert.equal("true", shown('job.memory_per_node == size("8G")', fields))
    end
    assert.equal("262144", shown("job.memory_per_node", { min_mem_per_node = 0 }))
  end)

  it("has the GPU type beside another GRES", function()
    assert.equal(
      "a100",
      shown("job.gpu_type", { tres_per_node = "gres/disk:10", tres_per_job = "gres/gpu:a100:1" })
    )
  end)

  it("has groups that are a set, and only names in a loop", function()
    local body = "for _, name in pairs(job.groups) do assert(name:upper()) end"
      .. " return job.groups.lab and warn('in')"
    local ours = controller(
      one_rule(body),
      {},
      { groups = { names = {}, members = { alice = { "lab" } } } }
    )
    assert.equal("stagehand: warning: ours: in", ours.submit({}).said)
  end)

  it("has the default time that the policy gives", function()
    local source = one_rule('if job.minutes == 90 then return reject("seen") end')
    assert.equal(2002, controller(source, { ["time.default"] = 90 }).submit({}).code)
  end)
end)

describe("a rule of the site", function()
  local NO_GPU_PARTITION = 'if job.partition == "gpu" then return reject("not here") end'

  it("drops the partition that it refuses from a list", function()
    assert.equal(
      "cpu",
      controller(one_rule(NO_GPU_PARTITION)).submit({ partition = "gpu,cpu" }).job.partition
    )
  end)

  it("has its own mode, which goes before the site's", function()
    local tried =
      controller(one_rule(NO_GPU_PARTITION, '{ mode = "warn" }')).submit({ partition = "gpu" })
    assert.equal(0, tried.code)
    assert.matches(
      "warning: ours: not here %(once the site enforces this, such a job will be rejected%)",
      tried.said
    )
    local enforced =
      controller(one_rule(NO_GPU_PARTITION, '{ mode = "enforce" }'), { mode = "warn" })
    assert.equal(2002, enforced.submit({ partition = "gpu" }).code)
  end)

  it("spares its own exempt users and groups, and the site's", function()
    local ours = controller(
      one_rule(NO_GPU_PARTITION, '{ exempt = { users = { "bob" }, groups = { "staff" } } }'),
      { ["exempt.accounts"] = { "ops" } },
      { groups = { names = { ["50"] = "staff" }, members = { carol = { "staff" } } } }
    )
    for _, who in ipairs({
      { user_name = "bob", user_id = 1 },
      { user_name = "carol", user_id = 2 },
      { group_id = 50 },
      { account = "ops" },
    }) do
      assert.equal(0, ours.submit(support.merge({ partition = "gpu" }, who)).code)
    end
    assert.equal(2002, ours.submit({ partition = "gpu" }).code)
  end)

  it("cannot fix a job past a built-in limit", function()
    local longer =
      controller(one_rule('return fix({ minutes = 600 }, "more")'), { ["time.max"] = 60 })
    assert.equal(2051, longer.submit({ time_limit = 10 }).code)
  end)

  it("can mend what a built-in rule would refuse", function()
    local source =
      one_rule('if (job.minutes or 0) > 60 then return fix({ qos = "long" }, "long jobs") end')
    local ours = controller(
      source,
      { ["time.max"] = 60 },
      { by_qos = { long = { ["time.max"] = 600 } } }
    )
    local result = ours.submit({ time_limit = 100 })
    assert.same({ 0, "long" }, { result.code, result.job.qos })
    assert.equal("stagehand: given the QOS long: ours: long jobs", result.said)
  end)

  it("fixes a job once, though it would do so again", function()
    local double = controller(one_rule('return fix({ minutes = job.minutes * 2 }, "slow nodes")'))
    assert.equal(20, double.submit({ time_limit = 10 }).job.time_limit)
  end)

  it("does not send a job round in a circle", function()
    local source =
      one_rule('return fix({ partition = job.partition == "cpu" and "gpu" or "cpu" }, "away")')
    local result = controller(source).submit({})
    assert.same({ 0, "gpu" }, { result.code, result.job.partition })
  end)

  it("refuses an update that breaks it, or breaks it further, and no other", function()
    local ours = controller(one_rule('if job.cpus > 4 then return reject("too many") end'))
    assert.equal(2002, ours.update({ min_cpus = 2 }, { min_cpus = 5 }).code)
    assert.equal(2002, ours.update({ min_cpus = 8 }, { min_cpus = 9 }).code)
    assert.equal(0, ours.update({ min_cpus = 8 }, { min_cpus = 6 }).code)
    assert.equal(0, ours.update({ min_cpus = 8 }, { name = "renamed" }).code)
  end)

  it("can require that an update to its partition names the account", function()
    local ours = controller(
      one_rule('return job.partition == "gpu" and not job.names_account and reject("name it")')
    )
    assert.equal(2002, ours.update({ account = "lab" }, { partition = "gpu" }).code)
    assert.equal(0, ours.update({ account = "lab" }, { partition = "gpu", account = "lab" }).code)
    assert.equal(0, ours.update({ account = "lab", partition = "gpu" }, { min_cpus = 4 }).code)
  end)

  it("puts no terminal escape from a job's name in a message", function()
    local result = controller(one_rule("return warn(job.name)")).submit({ name = "\27[2J%s" })
    assert.equal("stagehand: warning: ours: \\x1b[2J%s", result.said)
  end)
end)

describe("slurmctld skips a rule that", function()
  for title, case in pairs({
    ["loops"] = { "while true do end", "it ran for too long" },
    ["calls itself"] = { "local function f() return 1 + f() end f()", "" },
    ["fills the memory"] = {
      "local s = 'x' while true do s = s .. s end",
      "it took too much memory",
    },
    ["reads a field that is not there"] = { "return job['cpu' .. '']", "a job has no field 'cpu'" },
    ["changes the job"] = { "job.cpus = 1", "a rule cannot change job" },
    ["opens a file"] = { "io.open('/etc/passwd')", "'io' is not defined" },
  }) do
    it(title, function()
      local result = controller(one_rule(case[1]), { ["time.max"] = 5 }).submit({ time_limit = 9 })
      assert.equal(2051, result.code)
      assert.matches("rule ours was skipped: /etc/rules.lua:2: " .. case[2], result.log, 1, true)
    end)
  end
end)

describe("policy install", function()
  local function fault_in(source)
    local site = { settings = {}, partitions = {}, rule_files = files_with(source) }
    local is_fine, fault = pcall(trial.rules, site, require("rules"))
    return not is_fine and fault or nil
  end

  for title, case in pairs({
    ["a misspelt field that no sample job reaches"] = {
      "if job.cpus > 999 then return job.gpu end",
      "field 'gpu'",
    },
    ["a misspelt call"] = {
      "if job.cpus > 999 then return rejekt('no') end",
      "'rejekt' is not defined",
    },
    ["an answer that is not returned"] = {
      "if job.cpus > 999 then reject('no') end",
      "write 'return reject",
    },
    ["an answer after another statement"] = {
      "local why = 'no' reject(why)",
      "write 'return reject",
    },
    ["a name from Slurm's own interface"] = {
      "if job.cpus > 999 then return slurm.ERROR end",
      "'slurm' is not",
    },
    ["a fix without a text"] = {
      "if job.cpus > 999 then return fix({ qos = 'a' }) end",
      "fix needs a text",
    },
    ["a size without a unit"] = {
      "if job.cpus > 999 then return size(256) end",
      "needs a number and a unit",
    },
    ["a fix of another field"] = {
      "if job.cpus > 999 then return fix({ cpus = 1 }, 'x') end",
      "change 'cpus'",
    },
    ["a rule that needs a time"] = {
      "if job.minutes > 60 then return warn('long') end",
      "has no minutes",
    },
    ["an endless loop"] = { "repeat until false", "ran for too long" },
  }) do
    it("refuses " .. title .. ", with its line", function()
      local fault = fault_in(one_rule(case[1]))
      assert.matches("^/etc/rules.lua:2: ", fault)
      assert.matches(case[2], fault, 1, true)
    end)
  end

  it("refuses a name that is taken", function()
    assert.matches("taken by /etc/rules.lua:1", fault_in(one_rule("") .. "\n" .. one_rule("")))
    assert.matches("taken by a built%-in rule", fault_in('rule("time", function() end)'))
  end)

  it("refuses an unknown option of a rule", function()
    assert.matches("options are such as", fault_in(one_rule("", '{ mood = "warn" }')))
  end)

  it("refuses an answer of another kind", function()
    assert.matches("must return nothing", fault_in(one_rule("return 2002")))
  end)

  it("follows a function that is given to rule by its name", function()
    assert.matches(
      "field 'mem'",
      fault_in('local function f(j) return j.cpus > 999 and j.mem end rule("x", f)')
    )
  end)

  it("takes no comment, string or other table for a slip", function()
    assert.is_nil(fault_in([==[
      -- job.wrong
      local LIMITS = { job = { most = 4 } } --[[ job.wrong ]]
      local function over(count) return count > LIMITS.job.most end
      rule("night", function() if os.date("*t").hour == 24 then return warn("late") end end)
      local first, second
      a, b = 1, 2
      for key, value in pairs({ x = a, [b] = first }) do
        second = key .. value .. tostring(second)
      end
      for index = 1, 2 do LIMITS[index] = function(...) return select("#", ...) end end
      function LIMITS:of(name, ...) return self[name] end
      rule("ours", function(job)
        if over(job.cpus) then return warn("job.wrong, it's \"job.wrong\"") end
      end)
    ]==]))
  end)
end)
