-- Heapsort on pseudo-random integers.
local function filled(n, value)
  local array = {}
  for i = 0, n do array[i] = value end
  return array
end

local function sift(items, root, last)
  local value = items[root]
  while 2 * root <= last do
    local child = 2 * root
    if child < last and items[child] < items[child + 1] then child = child + 1 end
    if value >= items[child] then break end
    items[root] = items[child]
    root = child
  end
  items[root] = value
end

local n, seed, check = 50000, 1, 0
local items = filled(n, 0)
for _ = 1, 40 do
  for i = 1, n do
    seed = seed * 16807 % 2147483647
    items[i] = seed
  end
  for root = n, 1, -1 do sift(items, root, n) end
  for last = n, 2, -1 do
    items[1], items[last] = items[last], items[1]
    sift(items, 1, last - 1)
  end
  check = check + items[1000]
end
print(check)
