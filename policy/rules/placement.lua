-- --gpu-arch and --gpu-mem keep a job off nodes whose GPUs do not suit it. Excluding nodes works
-- whatever a site has named them, and leaves the job's own constraints as they are.
local gpu_fit = require("gpu_fit")
local hostlist = require("hostlist")
local layout = require("layout")
local plan = require("plan")
local request = require("request")
local text = require("text")

local INVALID_GRES = 2072
local MOST_REMEMBERED = 100

---@type Rule
local rule = { name = "placement", defaults = { action = "fix" }, is_a_service = true }

---@param need GpuNeed
---@return string
local function as_typed(need)
  local options = {}
  options[#options + 1] = need.archs[1] and "--gpu-arch=" .. text.excerpt(table.concat(need.archs, ",")) or nil
  options[#options + 1] = need.memory and "--gpu-mem=" .. text.size(need.memory) or nil
  return table.concat(options, " and ")
end

---@param job Request
---@param partition Partition
---@param need GpuNeed
---@param sorting Sorting
---@return Finding
local function nothing_fits(job, partition, need, sorting)
  local places, any_type = {}, { archs = need.archs, memory = need.memory }
  for name, other in pairs(partition.all) do
    local found = job.part_list[name] and gpu_fit.sort(other, any_type, nil)
    places[#places + 1] = found and (found.fit[1] or found.mixed[1]) and name or nil
  end
  table.sort(places)
  local remedy = "no partition has one, so use another build, or ask for less"
  if places[1] then
    remedy = "it would run in --partition=" .. table.concat(places, ",") .. (need.type and " with no GRES type" or "")
  end
  return {
    action = "reject",
    problem = ("no GPU %shere suits %s: there is %s"):format(
      need.type and "of type " .. text.excerpt(need.type) .. " " or "",
      as_typed(need),
      table.concat(sorting.models, ", ")
    ),
    remedy = remedy,
    code = INVALID_GRES,
  }
end

---What to do about a need in a partition, for any job that has it.
---@class Placement
---@field sorting Sorting
---@field need GpuNeed
---@field typed string the need, as options
---@field is_incomplete boolean the partition has nodes that are not known yet
---@field excluded string as a host list; may be empty
---@field type string? to ask for
---@field note string

---@param partition Partition
---@param need GpuNeed
---@param live string?
---@return Placement
local function work_out(partition, need, live)
  local sorting = gpu_fit.sort(partition, need, live)
  local kept = sorting.fit[1] and "fit" or sorting.mixed[1] and "mixed" or "unknown"
  local placement, names = { sorting = sorting, note = "", need = need, typed = as_typed(need) }, {}
  for _, kind in ipairs({ "unfit", "mixed", "unknown" }) do
    for _, name in ipairs(kind ~= kept and sorting[kind] or {}) do
      names[#names + 1] = name
    end
    if kind ~= "unfit" and kind ~= kept and sorting[kind][1] then
      local list = text.excerpt(hostlist.compress(sorting[kind]))
      placement.note = ("%s (the GPUs of %s are %s, so they are left out too)"):format(placement.note, list, kind)
    end
  end
  placement.excluded = hostlist.compress(names)
  placement.type = kept == "mixed" and sorting.mixed_type or nil
  return placement
end

---@param job Request
---@param partition Partition
---@param name string
---@return Placement
local function placement_for(job, partition, name)
  local memory, now = partition.placements, job.part_list[name]
  local live, count = now and (now.nodes or "ALL"), now and now.total_nodes or 0
  if not memory or memory.live ~= live or memory.count > MOST_REMEMBERED then
    memory = { live = live, count = 0, known = {} }
    partition.placements = memory
  end
  local archs, size = table.concat(job.plan["gpu-arch"] or {}, ","), plan.megabytes(job.plan, "gpu-mem")
  local key = archs .. " " .. (text.number(size) or "") .. " " .. (job.gpu_type or "")
  if not memory.known[key] then
    local need =
      { archs = plan.archs(archs, partition.models), memory = size, type = job.gpu_type and job.gpu_type:lower() }
    memory.known[key], memory.count = work_out(partition, need, live), memory.count + 1
  end
  memory.known[key].is_incomplete = count > partition.node_count
  return memory.known[key]
end

---@param problem string
---@param remedy string
---@param action string?
---@param fix Fix?
---@return Finding
local function finding(problem, remedy, action, fix)
  return { action = action or "warn", problem = problem, remedy = remedy, fix = fix, code = INVALID_GRES }
end

---@param job Request
---@param partition Partition
---@param placement Placement
---@param name string
---@return Finding?
local function place(job, partition, placement, name)
  local sorting, excluded, need = placement.sorting, placement.excluded, placement.need
  local has_unknown = sorting.unknown[1] or placement.is_incomplete
  if sorting.unfit[1] and not (sorting.fit[1] or sorting.mixed[1] or has_unknown) then
    return nothing_fits(job, partition, need, sorting)
  end
  local named = job.nodelist and hostlist.set(job.nodelist)
  for _, node in ipairs(named and sorting.unfit or {}) do
    if named[node] then
      local problem = ("-w names %s, whose GPUs do not suit %s"):format(node, as_typed(need))
      return finding(problem, "leave -w out, or name another node", "reject")
    end
  end
  if job.is_update then
    return nil -- a record does not show what the job excludes already
  end
  local already = request.asked(job, "exc_nodes")
  if excluded ~= "" and not (already and ("," .. already .. ","):find("," .. excluded .. ",", 1, true)) then
    local fix = { field = "exc_nodes", value = excluded, adds = true, told = "kept off " .. text.excerpt(excluded) }
    fix.is_final = sorting.fit[1] ~= nil
    local problem = "not all GPUs in " .. text.excerpt(name) .. " suit " .. placement.typed .. placement.note
    return finding(problem, "leave the option out to use any of them", "fix", fix)
  end
  if placement.type then
    local fix = { field = "gpu_type", value = placement.type, told = "given the GPU type " .. placement.type }
    local problem = "the only GPUs that suit " .. as_typed(need) .. " are on nodes with mixed GPUs"
    return finding(problem, "name a type yourself, as in --gres=gpu:" .. placement.type .. ":1", "fix", fix)
  end
  if not sorting.fit[1] and (has_unknown or not partition.nodes[1]) then
    local problem = ("the GPUs here are unknown, so %s is only checked when the job starts"):format(as_typed(need))
    return finding(problem, "an admin can name them under gpu.types, and run 'stagehand policy install'")
  end
  return nil
end

---@param job Request
---@param settings table
---@param partition Partition
---@param name string
---@return Finding?
function rule.check(job, settings, partition, name)
  if not (job.plan["gpu-arch"] or job.plan["gpu-mem"]) then
    return nil
  end
  local placement = placement_for(job, partition, name)
  local need = placement.need
  if not (need.archs[1] or need.memory) then
    return finding("the job's --gpu-arch cannot be read here, so it restricts nothing", "write it as sm_80")
  elseif not layout.uses_gpu(job, partition) then
    return finding(as_typed(need) .. " does nothing for a job that asks for no GPU", "add --gres=gpu:1")
  elseif settings.action == "off" then
    return finding("this site only checks " .. as_typed(need) .. " when the job starts", "choose GPUs with --gres")
  end
  local found = place(job, partition, placement, name)
  if found then
    found.action, found.asked = settings.action == "warn" and "warn" or found.action, placement.typed
  end
  return found
end

return rule
