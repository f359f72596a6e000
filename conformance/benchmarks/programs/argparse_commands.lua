-- argparse builds a command-line parser, parses with it and writes its help.
-- needs: /usr/share/lua/5.4/argparse.lua
local argparse = require "argparse"

local total = 0
local N = 3000
for round = 1, N do
  local parser = argparse("tool", "Installs and removes packages.")
  parser:flag("-v --verbose", "Say more."):count("*")
  parser:option("-j --jobs", "How many at once.", "1"):convert(tonumber)
  for _, name in ipairs { "install", "remove", "search" } do
    local command = parser:command(name, "Does " .. name .. ".")
    command:argument("packages", "Their names."):args("+")
    command:option("-f --from", "Where to look."):count("*")
    command:mutex(command:flag("--local"), command:flag("--global"))
  end
  local parsed = parser:parse { "-vv", "--jobs=" .. round, "install", "one", "two", "-f", "here", "--local" }
  total = total + parsed.jobs + parsed.verbose + #parsed.packages + #parser:get_help()
end
print(total)
