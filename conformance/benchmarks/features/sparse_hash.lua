-- Scattered integer keys, float keys and tables as keys.
local total = 0
local KEYS = 30000
local WEIGHTS = 5000
local N = 40
for _ = 1, N do
  local cells, weights, seen, seed = {}, {}, {}, 1
  for i = 1, KEYS do
    seed = seed * 16807 % 2147483647
    cells[seed] = i
    weights[i % WEIGHTS + 0.5] = i
    seen[{}] = i
  end
  seed = 1
  for i = 1, 2 * KEYS do
    seed = seed * 16807 % 2147483647
    total = total + (cells[seed] or 0) + weights[i % WEIGHTS + 0.5]
  end
  for object in pairs(seen) do total = total + seen[object] end
end
print(total)
