-- Passing, counting, packing and unpacking variable arguments.
local unpack = table.unpack or unpack

local function sum(...)
  local total = 0
  for i = 1, select("#", ...) do total = total + select(i, ...) end
  return total
end

local function largest(...)
  local most = 0
  for _, value in ipairs { ... } do most = math.max(most, value) end
  return most
end

local function traced(f)
  return function(...)
    local results = { f(...) }
    return unpack(results)
  end
end

local function reversed(first, ...)
  if ... then return sum(reversed(...)), first end
  return first
end

local traced_sum, total = traced(sum), 0
local N = 400000
for i = 1, N do total = total + traced_sum(i, 2, 3) + largest(4, i, 6, 7) + sum(reversed(i, 1, 2)) end
print(total)
