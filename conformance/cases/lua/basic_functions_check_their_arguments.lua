-- The basic and coroutine libraries accept and refuse what the reference does, in its words.
local function try(f, ...) print(pcall(f, ...)) end
local function from_lua(f, ...) try(function(...) return (f(...)) end, ...) end

for _, name in ipairs { "assert", "getmetatable", "ipairs", "load", "next", "pairs", "pcall", "rawequal", "rawget",
                        "rawlen", "rawset", "require", "select", "setmetatable", "tonumber", "tostring", "type",
                        "warn", "xpcall" } do
  try(_G[name])
end
for _, name in ipairs { "close", "create", "isyieldable", "resume", "status", "wrap" } do try(coroutine[name], 1) end
try(coroutine.close, coroutine.running())
try(coroutine.yield)

from_lua(assert, false)
from_lua(assert, nil, "message")
from_lua(assert, false, nil)
from_lua(assert, false, 42)
for _, level in ipairs { -1, 0, 1, 2, 99, 1.5, "x" } do from_lua(error, "message", level) end

for _, n in ipairs { -4, -3, -1, 0, 1, 3, 4, "2", "#", "#x", 1.5, math.maxinteger, math.mininteger } do
  try(select, n, "a", "b", "c")
end
for _, text in ipairs { "", " ", "-", "+z", "-Ff", " \v11\t", "1 1", "1\0", "1.0", "ffffffffffffffffff" } do
  print(tonumber(text, 2), tonumber(text, 16), tonumber(text, 36))
end
try(tonumber, 10, 10)
try(tonumber, "1", 1)
try(tonumber, "1", 37)
try(tonumber, nil)
try(tostring, setmetatable({}, { __tostring = function() return {} end }))
try(tostring, setmetatable({}, { __tostring = function() return 1.5 end }))

try(setmetatable, {})
try(setmetatable, {}, 1)
try(setmetatable, setmetatable({}, { __metatable = false }), {})
print(getmetatable(setmetatable({}, { __metatable = false })))
try(rawset, {}, nil, 1)
try(rawset, {}, 0 / 0, 1)
try(next, {}, "absent")
try(function() for _ in ipairs(nil) do end end)
try(function() for _ in pairs(nil) do end end)
for i, v in ipairs(setmetatable({ "a" }, { __index = function(_, i) return i < 3 and i or nil end })) do print(i, v) end

try(collectgarbage, "sweep")
try(collectgarbage, "step", "x")
print(collectgarbage("setpause", 123), collectgarbage("setpause", 200))
print(collectgarbage("stop"), collectgarbage("isrunning"), collectgarbage("restart"), collectgarbage())
