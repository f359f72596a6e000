-- A constructor that is stored as data still builds a typed array.
local function build(kind, fields)
  return load("local a: " .. kind .. "[] = {" .. ("1, "):rep(20000) .. fields .. "} return a", "=data")()
end

local floats = build("number", "[1] = 7, -2")
print(ravitype(floats), #floats, floats[1], floats[2], floats[20001])
print(pcall(build, "integer", "2.5"))
print(pcall(build, "integer", "[30000] = 1"))
