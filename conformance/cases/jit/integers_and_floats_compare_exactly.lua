-- A mixed comparison does not round the integer, and a NaN fails a test and its opposite.
local function compare(i, f) return i < f, i <= f, i == f, f < i, not (f >= i), not (f ~= i) end
local function pick(a, b) return math.min(a, b), math.max(a, b) end
local function show(...)
  local values = { ... }
  for i, value in ipairs(values) do values[i] = value ~= value and "nan" or tostring(value) end
  print(table.concat(values, " "))
end
for i = 1, 3000 do compare(i, 1500.5); pick(i + 0.5, 7.0) end
for _, i in ipairs { (1 << 53) + 1, math.maxinteger, math.mininteger, 0 } do
  for _, f in ipairs { 2 ^ 53, 2 ^ 63, -2 ^ 63, -0.0, 0 / 0, math.huge } do show(compare(i, f)) end
end
show(pick(0 / 0, 1.0))
show(pick(1.0, 0 / 0))
show(pick(0.0, -0.0))
show(pick(-0.0, 0.0))
show(pick(1, 1.0))
