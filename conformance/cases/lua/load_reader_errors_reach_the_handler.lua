-- `load` catches the errors of its reader, but only after the enclosing message handler has seen them.
local function tagged(message) return "handled: " .. tostring(message) end
local function failing() error("no more", 0) end

print(xpcall(load, tagged, failing))
print(xpcall(function() return load(function() return {} end) end, tagged))
print(xpcall(function() return pcall(load, failing) end, tagged))
print(xpcall(function() return coroutine.wrap(load)(failing) end, tagged))
print(xpcall(load, tagged, ("syntax error"):gmatch(".")))
print(xpcall(load, tagged, function() print(load(failing)) error("outer", 0) end))

local _, chunk = xpcall(load, tagged, ("return _VERSION"):gmatch("."))
print(chunk())
