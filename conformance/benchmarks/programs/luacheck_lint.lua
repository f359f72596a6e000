-- luacheck lints five projects, each file once.
-- needs: /usr/share/lua/5.1/busted
-- needs: /usr/share/lua/5.1/ldoc
-- needs: /usr/share/lua/5.1/luacheck
-- needs: /usr/share/lua/5.1/luarocks
-- needs: /usr/share/lua/5.1/pl
package.path = package.path .. ";/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"
local inputs, luacheck = require "support.inputs", require "luacheck"

for i, project in ipairs { "pl", "luarocks", "ldoc", "luacheck", "busted" } do
  local options = { std = i % 2 == 0 and "max" or "min", max_line_length = 100 }
  local report, lines = luacheck.check_strings(inputs.sources(project), options), 0
  for _, warnings in ipairs(report) do
    for _, warning in ipairs(warnings) do lines = lines + warning.line + #luacheck.get_message(warning) end
  end
  print(project, report.warnings, report.errors, report.fatals, lines)
end
