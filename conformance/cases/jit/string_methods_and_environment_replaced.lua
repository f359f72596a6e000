-- Hot code follows a replaced string method, string metatable, number metatable and _ENV.
local function work()
  local total = 0
  for i = 1, 1000 do total = total + ("abc"):byte(i % 3 + 1) + math.abs(-i) end
  return total
end
print(work())
function string.byte() return 1 end
print(work())
getmetatable("").__index = { byte = function(s) return #s end }
print(work())
debug.setupvalue(work, 1, setmetatable({ math = { abs = function() return 0 end } }, { __index = _G }))
print(work())
local function field(value) return value.size end
for _ = 1, 1000 do field { size = 1 } end
debug.setmetatable(0, { __index = function(n) return n * 2 end })
print(field(21))
