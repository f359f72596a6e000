-- Results are computed before deferred blocks run, and a failed assignment leaves its target alone.
local function result(n: integer)
  defer n = -1 end
  return n
end
local sum = 0
for k = 1, 3000 do sum = sum + result(k) end
print(sum)

local name: string, count: integer = "kept", 1
local function report() print(name, count) end
print((pcall(function(v) name = v end, 5)), (pcall(function(v) count = @integer v end, 0.5)))
report()
print((pcall(function(v)
  local own: string = "kept"
  defer print(own) end
  own = v or own
end, 5)))
