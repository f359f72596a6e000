-- Penlight's lexer, pretty printer, XML parser, templates and containers index the names in three projects.
-- needs: /usr/share/lua/5.1/ldoc
-- needs: /usr/share/lua/5.1/luarocks
-- needs: /usr/share/lua/5.4/pl
local inputs = require "support.inputs"
local lexer, pretty, xml = require "pl.lexer", require "pl.pretty", require "pl.xml"
local List, Set, OrderedMap = require "pl.List", require "pl.Set", require "pl.OrderedMap"
local stringx, tablex, template = require "pl.stringx", require "pl.tablex", require "pl.template"

local page = "<shop>\n# for _, item in ipairs(items) do\n<item id='$(item.id)'><name>$(item.name)</name></item>\n# end\n</shop>"

local function index(source)
  local names = List()
  for kind, text in lexer.lua(source) do
    if kind == "iden" then names:append(text) end
  end
  local counts = OrderedMap()
  for name in names:iter() do counts:set(name .. "_id", (counts[name .. "_id"] or 0) + 1) end
  local total = Set.len(Set(names) - Set(names:slice(1, math.min(#names, 200))))
  total = total + #names:map(string.upper):sorted():join(" ")

  local items = counts:keys():map(function(name) return { id = counts[name], name = name, parts = stringx.split(name, "_") } end)
  local read_back = assert(pretty.read(pretty.write(items)))
  assert(tablex.deepcompare(tablex.deepcopy(read_back), items, true))

  local document = xml.parse(assert(template.substitute(page, { items = items, ipairs = ipairs })), false, true)
  total = total + #document:get_elements_with_name("name") + #xml.tostring(document, "", "  ")
  for line in stringx.lines(source) do
    if stringx.startswith(stringx.strip(line), "--") then total = total + #stringx.title(line) end
  end
  return total
end

for _, project in ipairs { "pl", "luarocks", "ldoc" } do
  print(project, List(inputs.sources(project)):map(index):reduce("+"))
end
