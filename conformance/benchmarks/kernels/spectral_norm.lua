-- The largest singular value of an infinite matrix, by the power method.
local function element(i, j)
  local diagonal = i + j - 1
  return 1 / (diagonal * (diagonal - 1) / 2 + i)
end

local function multiply(input, output, n, transposed)
  for i = 1, n do
    local sum = 0
    if transposed then
      for j = 1, n do sum = sum + input[j] * element(j, i) end
    else
      for j = 1, n do sum = sum + input[j] * element(i, j) end
    end
    output[i] = sum
  end
end

local N = 2000
local u, v, scratch = {}, {}, {}
for i = 1, N do u[i] = 1 end
for _ = 1, 10 do
  multiply(u, scratch, N, false)
  multiply(scratch, v, N, true)
  multiply(v, scratch, N, false)
  multiply(scratch, u, N, true)
end
local uv, vv = 0, 0
for i = 1, N do uv, vv = uv + u[i] * v[i], vv + v[i] * v[i] end
print(string.format("%.9f", math.sqrt(uv / vv)))
