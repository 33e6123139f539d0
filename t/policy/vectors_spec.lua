-- The Lua's half of t/vectors.tsv.
local hostlist = require("hostlist")
local plan = require("plan")
local text = require("text")
local tres = require("tres")

local CHECKS = {
  hosts = function(typed, meaning)
    local names = {}
    for name in pairs(hostlist.set(typed)) do
      names[#names + 1] = name
    end
    table.sort(names)
    assert.same({ meaning, #names }, { table.concat(names, " "), hostlist.count(typed) })
  end,
  gpus = function(typed, meaning)
    assert.equal(tonumber(meaning), tres.gpus(typed) or 0)
  end,
  minutes = function(typed, meaning)
    assert.equal(typed, text.time(tonumber(meaning)))
  end,
  scratch = function(typed, meaning)
    assert.equal(
      tonumber(meaning),
      plan.megabytes(plan.from_plugin({ "STAGEHAND_PLAN=" .. typed }), "stage-scratch")
    )
  end,
  archs = function(typed, meaning)
    assert.equal(meaning, table.concat(plan.archs(typed, {}), " "))
  end,
}

for line in io.lines("t/vectors.tsv") do
  local kind, typed, meaning = line:match("^(%a+)\t(.*)\t(.*)$")
  if kind then
    it(("reads the %s of %s as the C++ does"):format(kind, typed), function()
      CHECKS[kind](typed, meaning)
    end)
  end
end
