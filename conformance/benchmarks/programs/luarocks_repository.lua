-- LuaRocks indexes a local repository, then checks its rockspecs and searches it. Nothing uses the network.
-- needs: /usr/share/lua/5.4/luarocks
if jit then
  -- LuaJIT 2.1.0-beta3 loses search results at random when it compiles this module.
  local search = assert(loadfile(package.searchpath("luarocks.search", package.path)))
  jit.off(search, true)
  package.preload["luarocks.search"] = search
end

local lfs = require "lfs"
local cmd, fetch, util = require "luarocks.cmd", require "luarocks.fetch", require "luarocks.util"
local persist, queries, search = require "luarocks.persist", require "luarocks.queries", require "luarocks.search"

local topics = { "json", "http", "xml", "test", "log", "sql", "yaml", "term", "class", "date", "zip", "crypt", "redis" }
local affixes = { "lua-%s", "l%s", "%s.lua", "%s-ffi", "resty-%s", "fast%s", "tiny-%s", "%s_utils", "moon%s", "%s-cli" }
local constraints = { ">= %d.%d", "~> %d.%d", "== %d.%d.0", ">= %d.%d, < 9" }
local names = {}
for _, affix in ipairs(affixes) do
  for _, topic in ipairs(topics) do names[#names + 1] = affix:format(topic) end
end

local function rockspec(number, release)
  local name, version = names[number], ("%d.%d.%d-%d"):format(math.floor(release / 4), release % 4, number % 3, release % 2 + 1)
  local dependencies, modules = { "lua >= 5.1" }, {}
  for i = 1, (number + release) % 5 do
    dependencies[i + 1] = names[(number * 7 + i * 11) % #names + 1] .. " " .. constraints[i]:format(i % 3, release % 4)
  end
  for i = 1, number % 12 + 1 do modules["part" .. i .. "." .. topics[i]] = "src/" .. topics[i] .. ".lua" end
  return {
    package = name, version = version, dependencies = dependencies, build = { type = "builtin", modules = modules },
    source = { url = "file:///sources/" .. name .. ".tar.gz", tag = release % 2 == 0 and "v" .. version or nil },
    description = { summary = "All about " .. name, detailed = ("It does more.\n"):rep(number % 4), license = "MIT" },
  }
end

local repository, paths = os.tmpname(), {}
assert(os.remove(repository) and lfs.mkdir(repository))
for number = 1, #names do
  for release = 1, number * 5 % 17 + 1 do
    local spec = rockspec(number, release)
    local path = ("%s/%s-%s.rockspec"):format(repository, spec.package, spec.version)
    local file = assert(io.open(path, "w"))
    assert(file:write(persist.save_from_table_to_string(spec)))
    file:close()
    paths[#paths + 1] = path
  end
end

local lines = 0
function util.printout() lines = lines + 1 end
local function luarocks(...)
  local commands = { make_manifest = "luarocks.admin.cmd.make_manifest", search = "luarocks.cmd.search" }
  cmd.run_command("", commands, "luarocks.cmd.external", "--lua-version=5.4", "--only-server=" .. repository, ...)
end
luarocks("make_manifest", repository)
luarocks("search", "--all")

local resolved = 0
for i, path in ipairs(paths) do
  for _, dependency in ipairs(assert(fetch.load_local_rockspec(path)).dependencies) do
    if i % 4 == 0 and dependency.name ~= "lua" and search.find_suitable_rock(dependency) then resolved = resolved + 1 end
  end
end
for _, topic in ipairs(topics) do search.print_result_tree(search.search_repos(queries.new(topic, nil, nil, true))) end
print(#paths, lines, resolved)
require("luarocks.fs").delete(repository)
