local support = require("support")

local G, REJECTED = support.G, 2044

describe("a job with no memory request", function()
  it("gets a warning by default", function()
    local result = support.controller().submit({})
    assert.equal(0, result.code)
    assert.matches("^stagehand: warning: memory: .* add %-%-mem=SIZE", result.said)
  end)

  it("is given the default under fix, but never more than a maximum allows", function()
    local controller = support.controller({
      ["memory.action"] = "fix",
      ["memory.default"] = 8 * G,
      ["memory.max_per_cpu"] = 3 * G,
    })
    local result = controller.submit({ cpus_per_task = 4 })
    assert.equal(8 * G, result.job.min_mem_per_node)
    assert.matches("^stagehand: given 8G a node: memory: ", result.said)
    assert.equal(3 * G, controller.submit({}).job.min_mem_per_node)
  end)

  it("only gets a warning under fix if there is no default", function()
    assert.matches(
      "^stagehand: warning",
      support.controller({ ["memory.action"] = "fix" }).submit({}).said
    )
  end)

  it("is rejected under reject, unlike a job that asks in any of the three ways", function()
    local controller = support.controller({ ["memory.action"] = "reject" })
    assert.equal(REJECTED, controller.submit({}).code)
    assert.equal(0, controller.submit({ min_mem_per_node = 0 }).code)
    assert.equal(0, controller.submit({ min_mem_per_cpu = G }).code)
    assert.equal(
      0,
      controller.submit({ mem_per_tres = "gres/gpu:1024", tres_per_job = "gres/gpu:1" }).code
    )
  end)
end)

describe("a memory maximum", function()
  local NODE, CPU, GPU = "max_per_node", "max_per_cpu", "max_per_gpu"
  local MEM, PER_CPU = "min_mem_per_node", "min_mem_per_cpu"
  -- Each case: the maximum of 64G, the job, the field it asks in, and the most gigabytes there.
  for title, case in pairs({
    ["for a node holds for --mem"] = { NODE, {}, MEM, 64 },
    ["for a node counts a task's CPUs"] = { NODE, { cpus_per_task = 4 }, PER_CPU, 16 },
    ["for a node counts --mincpus"] = { NODE, { pn_min_cpus = 8 }, PER_CPU, 8 },
    ["for a node spreads tasks over -N"] = { NODE, { num_tasks = 16, min_nodes = 4 }, PER_CPU, 16 },
    ["for a node counts --ntasks-per-node"] = {
      NODE,
      { num_tasks = 64, ntasks_per_node = 2 },
      PER_CPU,
      32,
    },
    ["for a node counts only the tasks that fit one"] = { NODE, { num_tasks = 500 }, PER_CPU, 2 },
    ["for a node counts all CPUs under --exclusive"] = { NODE, { shared = 0 }, PER_CPU, 2 },
    ["for a node counts --cpus-per-gpu"] = {
      NODE,
      { tres_per_node = "gres:gpu:2", cpus_per_tres = "gres:gpu:4" },
      PER_CPU,
      8,
    },
    ["for a node holds for --mem-per-gpu"] = {
      NODE,
      { tres_per_node = "gres:gpu:2" },
      "mem_per_tres",
      32,
    },
    ["for a node counts only the GPUs that fit one"] = {
      NODE,
      { tres_per_job = "gres:gpu:16" },
      "mem_per_tres",
      16,
    },
    ["for a node is not misled by a GPU type"] = {
      NODE,
      { tres_per_node = "gres:gpu:2080ti" },
      "mem_per_tres",
      64,
    },
    ["for a CPU holds for --mem-per-cpu"] = { CPU, {}, PER_CPU, 64 },
    ["for a CPU holds for --mem"] = { CPU, { cpus_per_task = 2 }, MEM, 128 },
    ["for a GPU holds for --mem-per-gpu"] = {
      GPU,
      { tres_per_job = "gres:gpu:2" },
      "mem_per_tres",
      64,
    },
    ["for a GPU holds for --mem"] = {
      GPU,
      { tres_per_task = "gres:gpu:1", num_tasks = 3 },
      MEM,
      192,
    },
    ["for a GPU holds for --mem-per-cpu"] = {
      GPU,
      { ntasks_per_tres = 4, num_tasks = 8 },
      PER_CPU,
      16,
    },
  }) do
    it(title, function()
      local controller =
        support.controller({ ["memory." .. case[1]] = 64 * G, ["memory.action"] = "off" })
      local function ask(size)
        local value = case[3] == "mem_per_tres" and "gres:gpu:" .. size or size
        return controller.submit(support.merge({ partition = "gpu", [case[3]] = value }, case[2]))
      end
      assert.equal(0, ask(case[4] * G).code)
      local over = ask(case[4] * G + 1)
      assert.equal(REJECTED, over.code)
      assert.matches(("memory.%s: .* is 64G, .*=%dG or less$"):format(case[1], case[4]), over.said)
    end)
  end

  it("for a GPU does not concern a job without one", function()
    assert.equal(
      0,
      support.controller({ ["memory.max_per_gpu"] = G }).submit({ [MEM] = 9 * G }).code
    )
  end)

  it("counts a size of 0 as the partition's largest node", function()
    local controller = support.controller({ ["memory.max_per_node"] = 256 * G })
    assert.equal(0, controller.submit({ [MEM] = 0 }).code)
    assert.equal(REJECTED, controller.submit({ [PER_CPU] = 0, partition = "highmem" }).code)
    assert.equal(
      "stagehand: rejected in partition highmem: memory.max_per_node: the most for a node is 256G,"
        .. " and this job asks for --mem=0, the whole node, which is 2T for a node;"
        .. " use --mem=256G or less",
      controller.submit({ [MEM] = 0, partition = "highmem" }).said
    )
  end)

  it("refuses --mem=0 when the nodes are not known", function()
    local controller = support.controller(
      { ["memory.max_per_node"] = 999 * G },
      { cluster = false }
    )
    assert.equal(REJECTED, controller.submit({ [MEM] = 0 }).code)
  end)
end)

describe("an overflow partition", function()
  local function controller(target, highmem)
    return support.controller({}, {
      partitions = {
        cpu = { ["memory.max_per_node"] = 230 * G, ["memory.overflow_partition"] = target },
        highmem = highmem,
      },
    })
  end
  local BIG = { min_mem_per_node = 500 * G }

  it("takes a job that is above the maximum, at its full size", function()
    local result = controller("highmem").submit(BIG)
    assert.same(
      { 0, "highmem", 500 * G },
      { result.code, result.job.partition, result.job.min_mem_per_node }
    )
    assert.matches(
      "^stagehand: sent to partition highmem, not cpu: memory.max_per_node",
      result.said
    )
  end)

  it("applies its own rules", function()
    local array = support.merge(BIG, { array_inx = "1-9" })
    assert.equal(
      "1-9%2",
      controller("highmem", { ["array.max_running"] = 2 }).submit(array).job.array_inx
    )
  end)

  it("may refuse too, even if it points back", function()
    local highmem = { ["memory.max_per_node"] = 400 * G, ["memory.overflow_partition"] = "cpu" }
    local result = controller("highmem", highmem).submit(BIG)
    assert.equal(REJECTED, result.code)
    assert.matches("partition cpu: .* 230G.*\n.*partition highmem: .* 400G", result.said)
  end)

  it("is not used if the user cannot use it", function()
    assert.equal(REJECTED, controller("private").submit(BIG).code)
  end)

  it("is used only if none of the job's other partitions can run it", function()
    local function partition_for(size)
      local job = { partition = "cpu,gpu", min_mem_per_node = size }
      return controller("highmem").submit(job).job.partition
    end
    assert.same({ "gpu", "highmem" }, { partition_for(240 * G), partition_for(500 * G) })
  end)
end)

describe("scontrol update", function()
  local function update(record, changes, uid)
    local cpu = { ["memory.max_per_node"] = 64 * G, ["memory.overflow_partition"] = "highmem" }
    local controller = support.controller(
      { ["exempt.qos"] = { "big" } },
      { partitions = { cpu = cpu } }
    )
    return controller.update(record, changes, uid)
  end
  local SMALL = { min_mem_per_cpu = 8 * G, min_cpus = 4, pn_min_cpus = 2 }

  it("cannot take a job over a maximum, and moves no job unasked", function()
    for _, changes in ipairs({
      { min_mem_per_node = 65 * G },
      { min_mem_per_node = 0 },
      { min_mem_per_cpu = 17 * G },
      { min_cpus = 10 },
      { num_tasks = 5 },
      { cpus_per_task = 5 },
      { shared = 0 },
    }) do
      local result = update(SMALL, changes)
      assert.equal(REJECTED, result.code)
      assert.is_nil(result.job.partition)
      assert.matches("or Partition=highmem$", result.said)
    end
  end)

  it("cannot bring a large job under a limit that it escaped", function()
    assert.equal(
      REJECTED,
      update({ min_mem_per_node = 99 * G, partition = "highmem" }, { partition = "cpu" }).code
    )
    assert.equal(
      REJECTED,
      update({ min_mem_per_node = 99 * G, qos = "big" }, { qos = "normal" }).code
    )
  end)

  it("may do what stays within the limits", function()
    assert.equal(0, update(SMALL, { min_cpus = 8 }).code)
    assert.equal(0, update({ min_mem_per_cpu = 99 * G }, { min_mem_per_node = G }).code)
    assert.equal(0, update(SMALL, { min_mem_per_node = 99 * G, partition = "highmem" }).code)
    local by_gpu =
      { min_mem_per_node = 0, mem_per_tres = "gres:gpu:1024", tres_per_node = "gres:gpu:1" }
    assert.equal(0, update(by_gpu, { tres_per_node = "gres:gpu:2" }).code)
  end)

  it("may hold or rename a job from before the limit", function()
    assert.equal(0, update({ min_mem_per_node = 99 * G }, { priority = 0, name = "x" }).code)
  end)

  it("is not limited for root", function()
    assert.equal(0, update(SMALL, { min_mem_per_node = 99 * G }, 0).code)
  end)
end)
