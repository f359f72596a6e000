-- The 0/1 knapsack problem by dynamic programming.
local function filled(n, value)
  local array = {}
  for i = 0, n do array[i] = value end
  return array
end

local function add_item(best, capacity, weight, value)
  for room = capacity, weight, -1 do
    local candidate = best[room - weight] + value
    if candidate > best[room] then best[room] = candidate end
  end
end

local capacity, seed = 50000, 1
local best = filled(capacity, 0)
for _ = 1, 4000 do
  seed = seed * 16807 % 2147483647
  add_item(best, capacity, seed % 300 + 1, seed % 997)
end
print(best[capacity])
