-- The product of two square matrices, stored by rows.
local function filled(n, value)
  local array = {}
  for i = 0, n do array[i] = value end
  return array
end

local function multiply(a, b, c, n)
  for i = 0, n - 1 do
    for j = 1, n do c[i * n + j] = 0.0 end
    for k = 0, n - 1 do
      local scale = a[i * n + k + 1]
      for j = 1, n do c[i * n + j] = c[i * n + j] + scale * b[k * n + j] end
    end
  end
end

local n = 200
local a, b, c = filled(n * n, 0.0), filled(n * n, 0.0), filled(n * n, 0.0)
for i = 1, n * n do a[i], b[i] = i % 17 / 17, i % 13 / 13 end
for _ = 1, 40 do multiply(a, b, c, n) end
print(string.format("%.6f", c[12345]))
