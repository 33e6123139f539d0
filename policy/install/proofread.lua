-- Reads a file of rules for the slips that no sample job may reach. It reports only what is certain.
local api = require("site.api")
local tokens_of = require("install.tokens")
local view = require("site.view")

local proofread = {}

---A user, group, account, QOS or partition that a rule names.
---@alias Mention {kind: string, name: string, place: string, is_compared: boolean?}

local NONE = { text = "" }
local OPENS = { ["function"] = 1, ["if"] = 1, ["do"] = 1, ["repeat"] = 1, ["end"] = -1, ["until"] = -1 }
local BRACKETS = { ["("] = 1, ["{"] = 1, ["["] = 1, [")"] = -1, ["}"] = -1, ["]"] = -1 }
local KINDS = { user = "users", account = "accounts", qos = "qos", partition = "partitions" }
local GLOBALS = api.globals(error)

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

local KEYWORDS = set_of([[and break do else elseif end false for function goto if in local nil not or repeat return
  then true until while self]])
local BEFORE_A_VALUE = set_of("return = ( , { [ and or not")
local ANSWERS = set_of("warn reject fix")

---@param tokens Token[]
---@param at number
---@param levels table<string, number>
---@return number where what opens there is closed
local function closing(tokens, at, levels)
  local depth = 0
  repeat
    depth, at = depth + (levels[tokens[at].text] or 0), at + 1
  until depth == 0 or at > #tokens
  return at - 1
end

---@param tokens Token[]
---@return table<number, true> the places of the names that stand for a job
local function find_jobs(tokens)
  local found, is_rule = {}, {} -- by the place of a function's end, or by its name
  for at = 1, #tokens do
    local token = tokens[at]
    if token.text == "rule" and tokens[at + 1].text == "(" then
      local last = closing(tokens, at + 1, BRACKETS) - 1
      is_rule[tokens[last].text == "end" and last or tokens[last].text] = true
    end
  end
  for at = 1, #tokens do
    local token = tokens[at]
    if token.text == "function" then
      local last, is_named = closing(tokens, at, OPENS), tokens[at + 1].is_name
      local title, first = is_named and tokens[at + 1] or tokens[at - 2], tokens[at + (is_named and 3 or 2)]
      -- That is the parameter of a rule, or of any function that calls it job.
      local takes_job = first.is_name and (first.text == "job" or is_rule[last] or is_rule[title.text])
      for place = at, takes_job and last or 0 do
        found[place] = tokens[place].text == first.text and tokens[place - 1].text ~= "." or found[place] or nil
      end
    end
  end
  return found
end

---@param tokens Token[]
---@return table<string, true> the names that the file gives a meaning anywhere
local function find_own_names(tokens)
  local own, parameters = {}, nil
  for at = 1, #tokens do
    local token = tokens[at]
    local before, last = tokens[at - 1].text, at
    while token.is_name and tokens[last + 1].text == "," and tokens[last + 2].is_name do
      last = last + 2
    end
    local after = tokens[last + 1].text
    parameters = token.text == "function" or (parameters and token.text ~= ")")
    local is_bound = parameters or before == "local" or before == "goto" or before == "<" and after == ">"
    for place = at, token.is_name and (is_bound or after == "=" or after == "in") and last or 0, 2 do
      own[tokens[place].text] = true
    end
  end
  return own
end

---@param tokens Token[]
---@param at number of a name
---@return string? the key in NAME.key or NAME["key"]
---@return number where that ends
local function key_after(tokens, at)
  if tokens[at + 1].text == "." then
    return tokens[at + 2].text, at + 2
  end
  return tokens[at + 1].text == "[" and tokens[at + 3].text == "]" and tokens[at + 2].value or nil, at + 3
end

---@param tokens Token[]
---@param at number of a name that stands for a job
---@param mention fun(kind: string?, name: string?, is_compared: boolean?)
---@return string? a slip
local function read_job(tokens, at, mention)
  local field, last = key_after(tokens, at)
  local after = tokens[last + 1].text
  if field and not view.IS_FIELD[field] then
    return view.unknown(field)
  elseif field and after == "=" then
    return view.READ_ONLY
  elseif field == "groups" then
    mention("groups", (key_after(tokens, last)))
  elseif KINDS[field] and (after == "==" or after == "~=") and tokens[last + 3].text ~= ".." then
    mention(KINDS[field], tokens[last + 2].value, true)
  end
  return nil
end

---@param tokens Token[]
---@param at number of the brace after "fix("
---@param mention fun(kind: string?, name: string?, is_compared: boolean?)
---@return string? a slip
local function read_fix(tokens, at, mention)
  local last = closing(tokens, at, BRACKETS)
  while at < last do
    at = at + 1
    local field = tokens[at].text
    if tokens[at].is_name and tokens[at + 1].text == "=" then
      if not api.FIXABLE[field] then
        return api.not_fixable(field)
      end
      mention(KINDS[field], tokens[at + 3].text ~= ".." and tokens[at + 2].value or nil)
    end
    at = BRACKETS[field] == 1 and closing(tokens, at, BRACKETS) or at
  end
  return tokens[last + 1].text == ")" and "fix needs a text that tells the user what to do" or nil
end

---@param tokens Token[]
---@param at number of a name
---@param is_own table<string, true> the names that the file may give a meaning itself
---@param mention fun(kind: string?, name: string?, is_compared: boolean?)
---@return string? a slip
local function read_name(tokens, at, is_own, mention)
  local name, before = tokens[at].text, tokens[at - 1].text
  if is_own[name] or before == "." or before == ":" or KEYWORDS[name] then
    return nil
  elseif rawget(GLOBALS, name) == nil then
    return api.undefined(name)
  elseif tokens[at + 1].text ~= "(" then
    return nil
  elseif ANSWERS[name] and not BEFORE_A_VALUE[before] then
    return ("%s does nothing unless the rule returns it: write 'return %s(...)'"):format(name, name)
  elseif name == "size" and tokens[at + 3].text == ")" and not tokens[at + 2].is_name then
    local typed = tokens[at + 2].value or tokens[at + 2].text
    return not api.megabytes(typed) and api.not_a_size(typed) or nil
  end
  return name == "fix" and tokens[at + 2].text == "{" and read_fix(tokens, at + 2, mention) or nil
end

---@param file Source
---@param mentions Mention[] takes them
---@return string? the first slip, with its file and line
function proofread.file(file, mentions)
  local tokens = tokens_of(file.source)
  local count = #tokens
  setmetatable(tokens, {
    __index = function()
      return NONE
    end,
  })
  local jobs, is_own = find_jobs(tokens), find_own_names(tokens)
  for at = 1, count do
    local place = file.path .. ":" .. tokens[at].line
    local function mention(kind, name, is_compared)
      local found = { kind = kind, name = name, place = place, is_compared = is_compared }
      mentions[#mentions + 1] = kind and name and name ~= "" and found or nil
    end
    local slip = jobs[at] and read_job(tokens, at, mention)
      or tokens[at].is_name and read_name(tokens, at, is_own, mention)
    if slip then
      return place .. ": " .. slip
    end
  end
  return nil
end

return proofread
