-- luacheck lints Penlight's sources.
-- needs: /usr/share/lua/5.1/luacheck
-- needs: /usr/share/lua/5.1/pl
package.path = package.path .. ";/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"
local luacheck = require "luacheck"

local sources = {}
for name in ([[array2d class comprehension config data Date dir func lapp lexer List Map OrderedMap path permute
  pretty seq Set sip stringio stringx tablex template test types utils xml]]):gmatch("%S+") do
  local file = assert(io.open("/usr/share/lua/5.1/pl/" .. name .. ".lua"))
  sources[#sources + 1] = file:read("*a")
  file:close()
end

for _, standard in ipairs { "min", "max" } do
  local report = luacheck.check_strings(sources, { std = standard, max_line_length = 100 })
  local lines = 0
  for _, warnings in ipairs(report) do
    for _, warning in ipairs(warnings) do lines = lines + warning.line + #luacheck.get_message(warning) end
  end
  print(report.warnings, report.errors, report.fatals, lines)
end
