-- Heat spreading along a rod: an element-wise loop over two arrays.
local function filled(n, value)
  local array = {}
  for i = 0, n do array[i] = value end
  return array
end

local function step(from, to, n)
  for i = 2, n - 1 do to[i] = from[i] + 0.25 * (from[i - 1] - 2.0 * from[i] + from[i + 1]) end
end

local n = 2000
local a, b = filled(n, 0.0), filled(n, 0.0)
for i = 2, n - 1 do a[i] = i % 100 / 100 end
for _ = 1, 50000 do
  step(a, b, n)
  step(b, a, n)
end
print(string.format("%.9f", a[300]))
