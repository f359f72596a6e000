-- Rules of algebra that fail for zeros, infinities and rounding are not applied.
local function rules(x) return x + 0, x * 0, x - x, 0 - x, x / 10, x ^ 0.5, x % math.huge, x // 1, (x + 1e16) - 1e16, x * 0.1 + 1 end
for i = 1, 3000 do rules(i + 0.5) end
for _, x in ipairs { -0.0, -3.0, 0.7, math.huge, -math.huge, 5e-324 } do
  local results = { rules(x) }
  for i, value in ipairs(results) do results[i] = value ~= value and "nan" or ("%a"):format(value) end
  print(table.concat(results, " "))
end
