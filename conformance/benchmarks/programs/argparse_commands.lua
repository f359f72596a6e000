-- argparse builds the command line of LuaRocks from its modules, parses with it, and writes help and completions.
-- needs: /usr/share/lua/5.4/argparse.lua
-- needs: /usr/share/lua/5.4/luarocks
local argparse = require "argparse"
require("luarocks.core.cfg").init()

local lines = {
  "build --only-deps --deps-mode=one --pack-binary-rock lpeg 1.0", "config --json --scope user lua_dir /opt/lua",
  "doc --list --porcelain penlight", "download --all --arch=src luasocket 3.1", "install --keep --force-fast --pin busted",
  "lint a-1.0-1.rockspec", "list --outdated --porcelain json", "make --no-doc --sign -vv", "pack --sign cjson 2.1",
  "new_version --tag v2 --dir out a 2.0", "path --append --no-bin", "purge --old-versions", "remove --force lfs 1.8",
  "search --source -j4 http", "show --deps --modules ldoc", "test --test-type=busted a.rockspec one two", "which pl.List",
  "unpack --force say", "write_rockspec --license=MIT --lua-versions 5.4 a 1.0",
  "instal lpeg", "remove", "search --sorce http", "config --scope nowhere a b", "lint a b", "list --jobs",
}

local function new_parser()
  local parser = argparse("luarocks", "Installs and removes packages."):command_target("command"):add_help_command()
  parser:flag("-v --verbose", "Say more."):count("*")
  parser:option("-j --jobs", "How many at once.", "1"):convert(tonumber)
  for i = 1, 19 do require("luarocks.cmd." .. lines[i]:match("%S+")).add_to_parser(parser) end
  return parser
end

local total = 0
for width = 60, 180 do
  local parser = new_parser():help_max_width(width):usage_max_width(width)
  for _, line in ipairs(lines) do
    local words = {}
    for word in line:gmatch("%S+") do words[#words + 1] = word end
    local ok, result = parser:pparse(words)
    total = total + (ok and #result.command + result.jobs + result.verbose or #result)
  end
  for _, command in ipairs(parser._commands) do total = total + #command:help_max_width(width):get_help() end
  total = total + #parser:get_help() + #parser:get_bash_complete() + #parser:get_zsh_complete() + #parser:get_fish_complete()
end
print(total)
