-- Repeated products with a sparse matrix in compressed rows.
local SIZE, PER_ROW = 2000, 6
local values, columns, starts, seed = {}, {}, { 1 }, 7
for row = 1, SIZE do
  for _ = 1, PER_ROW do
    seed = seed * 16807 % 2147483647
    columns[#columns + 1] = seed % SIZE + 1
    values[#values + 1] = 1 / PER_ROW
  end
  starts[row + 1] = #values + 1
end

local function multiply(input, output)
  for row = 1, SIZE do
    local sum = 0
    for k = starts[row], starts[row + 1] - 1 do sum = sum + values[k] * input[columns[k]] end
    output[row] = sum
  end
end

local x, y = {}, {}
for i = 1, SIZE do x[i], y[i] = i / SIZE, 0 end
local N = 10000
for _ = 1, N do
  multiply(x, y)
  x, y = y, x
end
print(string.format("%.9f", x[1]))
