-- Fresh closures as callbacks, iterators and counters.
local function map(list, f)
  local result = {}
  for i, value in ipairs(list) do result[i] = f(value) end
  return result
end

local function each(list, f)
  for _, value in ipairs(list) do f(value) end
end

local function range(n)
  local i = 0
  return function()
    i = i + 1
    if i <= n then return i end
  end
end

local function compose(f, g) return function(x) return g(f(x)) end end
local function adder(k) return function(x) return x + k end end

local list, total = { 1, 2, 3, 4, 5, 6 }, 0
local N = 500000
for i = 1, N do
  each(map(list, compose(adder(i), adder(1))), function(value) total = total + value end)
  for k in range(5) do total = total + k end
end
print(total)
