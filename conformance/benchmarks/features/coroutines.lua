-- Generators in a pipeline, a tree walk that yields from depth, and short-lived coroutines.
local function numbers(n)
  return coroutine.wrap(function()
    for i = 1, n do coroutine.yield(i) end
  end)
end

local function filter(source, keep)
  return coroutine.wrap(function()
    for value in source do
      if keep(value) then coroutine.yield(value) end
    end
  end)
end

local function walk(depth)
  if depth == 0 then return coroutine.yield(1) end
  walk(depth - 1)
  walk(depth - 1)
end

local total = 0
local N = 200
for _ = 1, N do
  for value in filter(numbers(10000), function(n) return n % 3 ~= 0 end) do total = total + value end
  for leaf in coroutine.wrap(function() walk(12) end) do total = total + leaf end
  for _ = 1, 1000 do
    for value in numbers(2) do total = total + value end
  end
end
print(total)
