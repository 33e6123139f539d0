-- Lua source as a list of words, strings and signs, without its comments. The source is known to load.

---@class Token
---@field text string as typed; for a string, '"'
---@field value string? of a string, with any escapes left in
---@field is_name boolean?
---@field line number

---@param source string
---@param at number
---@return number? where the long bracket that starts there ends
---@return string? what it holds
local function long_bracket(source, at)
  local _, opened, level = source:find("^%[(=*)%[", at)
  local closing, last = source:find("]" .. (level or "") .. "]", opened or #source + 1, true)
  return opened and last, opened and closing and source:sub(opened + 1, closing - 1)
end

---@param source string
---@param at number of the opening quote
---@return number that of the closing one
local function quote_end(source, at)
  local quote = source:sub(at, at)
  repeat
    at = source:find("[\\" .. quote .. "]", at + 1) or #source
    local is_escape = source:sub(at, at) == "\\"
    at = is_escape and at + 1 or at
  until not is_escape
  return at
end

---@param source string
---@return Token[]
return function(source)
  local tokens, at, line = {}, source:match("^#[^\n]*()") or 1, 1
  while at <= #source do
    local last, value = long_bracket(source, at)
    if source:find("^%-%-", at) then
      last = long_bracket(source, at + 2) or source:find("\n", at, true) or #source
    elseif last or source:find("^[\"']", at) then
      last = last or quote_end(source, at)
      tokens[#tokens + 1] = { text = '"', value = value or source:sub(at + 1, last - 1), line = line }
    else
      local word = source:match("^[%a_][%w_]*", at)
      local text = word or source:match("^%d[%w.]*", at) or source:match("^%.+", at) or source:match("^[=~<>]=", at)
      text = text or source:sub(at, at)
      last = at + #text - 1
      tokens[#tokens + 1] = text:find("%S") and { text = text, is_name = word ~= nil, line = line } or nil
    end
    line, at = line + select(2, source:sub(at, last):gsub("\n", "")), last + 1
  end
  return tokens
end
