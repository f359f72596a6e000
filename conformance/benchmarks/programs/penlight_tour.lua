-- Penlight's lexer, pretty printer, XML parser, templates and containers.
-- needs: /usr/share/lua/5.4/pl
local lexer, pretty, xml = require "pl.lexer", require "pl.pretty", require "pl.xml"
local List, Set, OrderedMap = require "pl.List", require "pl.Set", require "pl.OrderedMap"
local stringx, tablex, template, utils = require "pl.stringx", require "pl.tablex", require "pl.template", require "pl.utils"

local source = assert(utils.readfile("/usr/share/lua/5.4/pl/tablex.lua"))
local page = "<shop>\n# for _, item in ipairs(items) do\n<item id='$(item.id)'><name>$(item.name)</name></item>\n# end\n</shop>"

local total = 0
local N = 25
for _ = 1, N do
  local names = List()
  for kind, text in lexer.lua(source) do
    if kind == "iden" then names:append(text) end
  end
  local counts = OrderedMap()
  for name in names:iter() do counts:set(name .. "_id", (counts[name .. "_id"] or 0) + 1) end
  total = total + Set.len(Set(names) - Set(names:slice(1, 200))) + #names:map(string.upper):sorted():join(" ")

  local items = counts:keys():map(function(name) return { id = counts[name], name = name, parts = stringx.split(name, "_") } end)
  local read_back = assert(pretty.read(pretty.write(items)))
  assert(tablex.deepcompare(tablex.deepcopy(read_back), items, true))

  local document = xml.parse(assert(template.substitute(page, { items = items, ipairs = ipairs })), false, true)
  total = total + #document:get_elements_with_name("name") + #xml.tostring(document, "", "  ")
  for line in stringx.lines(source) do
    if stringx.startswith(stringx.strip(line), "--") then total = total + #stringx.title(line) end
  end
end
print(total)
