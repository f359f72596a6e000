-- inspect prints luacheck's syntax trees of two projects.
-- needs: /usr/share/lua/5.1/inspect.lua
-- needs: /usr/share/lua/5.1/luacheck
-- needs: /usr/share/lua/5.1/pl
package.path = package.path .. ";/usr/share/lua/5.1/?.lua"
local inputs, inspect = require "support.inputs", require "inspect"
local decoder, parser = require "luacheck.decoder", require "luacheck.parser"

local function without_offsets(item, path)
  if path[#path] ~= "offset" and path[#path] ~= "end_offset" then return item end
end

for _, project in ipairs { "pl", "luacheck" } do
  local length = 0
  for i, source in ipairs(inputs.sources(project)) do
    local tree = parser.parse(decoder.decode(source))
    length = length + #inspect(tree, { process = i % 4 == 0 and without_offsets or nil })
  end
  print(project, length)
end
