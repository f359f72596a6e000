-- A table of many string keys: fill, look up, delete and refill.
local N = 300000
local keys, map, total = {}, {}, 0
for i = 1, N do keys[i] = "key" .. i * 7919 end
for round = 1, 4 do
  for i, key in ipairs(keys) do map[key] = i end
  for i = 1, N do total = total + map[keys[i * 31 % N + 1]] end
  for i = round, N, 3 do map[keys[i]] = nil end
  for i = 1, N do
    if not map[keys[i]] then total = total + 1 end
  end
end
print(total)
