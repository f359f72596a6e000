-- Successive over-relaxation on a square grid.
local function relax(grid, size, omega)
  for y = 2, size - 1 do
    local above, row, below = grid[y - 1], grid[y], grid[y + 1]
    for x = 2, size - 1 do
      row[x] = omega / 4 * (above[x] + below[x] + row[x - 1] + row[x + 1]) + (1 - omega) * row[x]
    end
  end
end

local SIZE = 120
local grid = {}
for y = 1, SIZE do
  grid[y] = {}
  for x = 1, SIZE do grid[y][x] = (x * 7 + y * 13) % 29 / 29 end
end
local N = 4000
for _ = 1, N do relax(grid, SIZE, 1.25) end
print(string.format("%.9f", grid[40][70]))
