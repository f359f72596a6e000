-- Estimates pi with a generator kept in a closure.
local function generator(seed)
  return function()
    seed = seed * 16807 % 2147483647
    return seed / 2147483647
  end
end

local random, inside = generator(42), 0
local N = 15000000
for _ = 1, N do
  local x, y = random(), random()
  if x * x + y * y <= 1 then inside = inside + 1 end
end
print(inside)
