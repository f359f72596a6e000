-- Scattered integer keys, float keys and tables as keys.
local total = 0
local N = 40
for _ = 1, N do
  local cells, weights, seen, seed = {}, {}, {}, 1
  for i = 1, 30000 do
    seed = seed * 16807 % 2147483647
    cells[seed] = i
    weights[i % 5000 + 0.5] = i
    seen[{}] = i
  end
  seed = 1
  for i = 1, 60000 do
    seed = seed * 16807 % 2147483647
    total = total + (cells[seed] or 0) + weights[i % 5000 + 0.5]
  end
  for object in pairs(seen) do total = total + seen[object] end
end
print(total)
