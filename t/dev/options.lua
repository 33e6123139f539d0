-- A pandoc filter that makes plain Markdown of mandoc's HTML, for docs/options.md.
local function contents(element) return element.content end
local function as_code(element) return pandoc.Code(pandoc.utils.stringify(element)) end

local inlines = {
  Code = function(code)
    -- mandoc marks an argument as a variable.
    if code.classes:includes("variable") then return pandoc.Emph(code.text) end
    return pandoc.Code((code.text:gsub("%s+", " ")))
  end,
  Span = function(span) return span.classes:includes("Pa") and as_code(span) or span.content end,
  Link = function(link)
    if not link.classes:includes("Sx") then return link.content end
    return pandoc.Link(link.content, (link.target:lower():gsub("_", "-")))
  end,
  -- Code needs no quotation marks.
  Str = function(word) return pandoc.Str((word.text:gsub("‘", ""):gsub("’", ""))) end,
}

local blocks = {
  Div = contents,
  CodeBlock = function(block) return pandoc.CodeBlock(block.text, { class = "text" }) end,
  Header = function(header)
    local title = pandoc.utils.stringify(header)
    if header.level == 1 then title = title:sub(1, 1) .. title:sub(2):lower():gsub("gpu", "GPU") end
    return pandoc.Header(header.level + 1, title)
  end,
  Table = function(grid)
    local first = grid.bodies[1]
    if #grid.head.rows == 0 then grid.head = pandoc.TableHead({ table.remove(first.body, 1) }) end
    return grid
  end,
  DefinitionList = function(list)
    local items = {}
    for _, item in ipairs(list.content) do
      local term, text = item[1], item[2][1]
      local line = pandoc.List(term) .. { pandoc.LineBreak() } .. table.remove(text, 1).content
      items[#items + 1] = { pandoc.Para(line), table.unpack(text) }
    end
    return pandoc.BulletList(items)
  end,
}

-- The page starts with its description, and has no running head or foot.
local function body(document)
  local kept = pandoc.List()
  for _, block in ipairs(document.blocks) do
    if #kept > 0 then
      kept:insert(block)
    elseif pandoc.utils.stringify(block) == "Description" then
      kept:insert(pandoc.Header(1, "Job options"))
    end
  end
  kept:remove()
  return pandoc.Pandoc(kept)
end

return { inlines, blocks, { Pandoc = body } }
