-- Advice: "-w a,b" asks for both nodes, where people often mean either.
local text = require("text")

local INVALID_NODE_COUNT = 2006

---@type Rule
local rule = { name = "nodelist", defaults = { action = "warn" } }

-- A script with none of these words has no usual way to reach a second node.
local LAUNCHERS = { "srun", "mpirun", "mpiexec", "ssh", "pdsh", "torchrun", "deepspeed", "charmrun", "NODELIST" }

---@param script string
---@return boolean
local function launches(script)
  for _, word in ipairs(LAUNCHERS) do
    if script:find(word, 1, true) then
      return true
    end
  end
  return false
end

---@param job Request
---@param settings table
---@return Finding?
function rule.check(job, settings)
  if job.named_nodes < 2 or settings.action == "off" or job.is_update or not job.script then
    return nil
  end
  -- sbatch itself sets the node count from the list, so only --ntasks shows what the user meant.
  if job.max_nodes == 1 or (job.tasks or 1) > job.named_nodes or job.tasks_per_node or launches(job.script) then
    return nil
  end
  return {
    action = settings.action,
    problem = ("-w %s takes all %s nodes, and this job looks like it uses 1"):format(
      text.excerpt(job.nodelist),
      text.number(job.named_nodes)
    ),
    remedy = "name one node, or narrow the choice with --constraint or --exclude",
    asked = "--nodelist=" .. text.excerpt(job.nodelist),
    code = INVALID_NODE_COUNT,
  }
end

return rule
