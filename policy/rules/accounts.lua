-- Which accounts may use a partition.
local text = require("text")

local ACCESS_DENIED = 2002

---@type Rule
local rule = { name = "accounts", defaults = { action = "reject" }, needs = "allow" }

---@param job Request
---@param settings table
---@return Finding?
function rule.check(job, settings)
  if settings.action == "off" then
    return nil
  end
  for _, account in ipairs(settings.allow) do
    for _, own in ipairs(job.accounts) do
      if account:lower() == own then
        return nil
      end
    end
  end
  local first = settings.allow[1]
  return {
    -- Nobody's work is charged to an account that they did not choose.
    action = settings.action == "warn" and "warn" or "reject",
    problem = ("%s may run here, and this job has %s"):format(
      first and "only " .. text.excerpt(table.concat(settings.allow, ", ")) or "no account",
      job.account and "the account " .. text.excerpt(job.account) or "no account"
    ),
    remedy = (first and "use --account=" .. first .. " if you belong to it, or " or "") .. "choose another partition",
    asked = "--account=" .. text.excerpt(job.account or ""),
    code = ACCESS_DENIED,
  }
end

return rule
