-- LU factorisation with partial pivoting.
local function factor(matrix, n)
  local log_determinant = 0
  for column = 1, n do
    local pivot = column
    for row = column + 1, n do
      if math.abs(matrix[row][column]) > math.abs(matrix[pivot][column]) then pivot = row end
    end
    matrix[column], matrix[pivot] = matrix[pivot], matrix[column]
    local top = matrix[column]
    log_determinant = log_determinant + math.log(math.abs(top[column]))
    for row = column + 1, n do
      local current = matrix[row]
      local scale = current[column] / top[column]
      current[column] = scale
      for k = column + 1, n do current[k] = current[k] - scale * top[k] end
    end
  end
  return log_determinant
end

local SIZE, seed, total = 150, 1, 0
local N = 250
for _ = 1, N do
  local matrix = {}
  for i = 1, SIZE do
    local row = {}
    for j = 1, SIZE do
      seed = seed * 16807 % 2147483647
      row[j] = seed / 2147483647 - 0.5
    end
    matrix[i] = row
  end
  total = total + factor(matrix, SIZE)
end
print(string.format("%.5f", total))
