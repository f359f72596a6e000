-- Escape times over the Mandelbrot set.
local function escape_time(cx, cy)
  local x, y, steps = 0.0, 0.0, 0
  while steps < 200 and x * x + y * y <= 4.0 do
    x, y = x * x - y * y + cx, 2.0 * x * y + cy
    steps = steps + 1
  end
  return steps
end

local size, total = 1200, 0
for row = 1, size do
  for column = 1, size do total = total + escape_time(3.0 * column / size - 2.0, 2.0 * row / size - 1.0) end
end
print(total)
