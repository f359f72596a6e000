-- Open upvalues and unboxed locals stay valid when deep recursion moves the stack, and a guard fails at the bottom.
local function descend(n, bottom, bump)
  if n == 0 then bump(); return bottom end
  local half = n / 2
  return descend(n - 1, bottom, bump) + n + half
end
local function run(depth, bottom)
  local count = 0
  local total = descend(depth, bottom, function() count = count + 1 end)
  return total, count
end
for _ = 1, 500 do run(4, 1) end
print(run(20000, 1))
print(coroutine.wrap(run)(20000, "2.5"))
print(pcall(run, 20000, {}))
