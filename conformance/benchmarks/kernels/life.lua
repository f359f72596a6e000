-- Conway's Life on a torus.
local SIZE = 80
local function new_grid(cell)
  local grid = {}
  for y = 1, SIZE do
    local row = {}
    for x = 1, SIZE do row[x] = cell(x, y) end
    grid[y] = row
  end
  return grid
end

local function step(grid)
  return new_grid(function(x, y)
    local neighbours = 0
    for dy = -1, 1 do
      local row = grid[(y + dy - 1) % SIZE + 1]
      for dx = -1, 1 do
        if (dx ~= 0 or dy ~= 0) and row[(x + dx - 1) % SIZE + 1] then neighbours = neighbours + 1 end
      end
    end
    return neighbours == 3 or neighbours == 2 and grid[y][x]
  end)
end

local grid = new_grid(function(x, y) return (x * x * 3 + y * y * y + x * y) % 7 < 3 end)
local N = 500
for _ = 1, N do grid = step(grid) end
local alive = 0
for _, row in ipairs(grid) do
  for _, cell in ipairs(row) do alive = alive + (cell and 1 or 0) end
end
print(alive)
