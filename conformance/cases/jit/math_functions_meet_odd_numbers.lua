local function all(x, y)
  local whole, fraction = math.modf(x)
  return whole, fraction, math.log(x, y), math.atan(x), math.atan(x, y), math.asin(x), math.acos(x)
end
local function show(...)
  local texts = {}
  for i, value in ipairs({ ... }) do texts[i] = ("%q"):format(value) end
  print(table.concat(texts, " "))
end
for i = 1, 3000 do all(i / 3000, 3) all(i, 2.5) end
for _, x in ipairs({ 0.5, -0.0, -0.75, -7.25, 8, 1000.0, 2 ^ 53, -2 ^ 63, 2 ^ 63, 1e300, -math.huge, 0 / 0, "0.25" }) do
  for _, y in ipairs({ 2, 10.0, 0.5, 0 }) do show(all(x, y)) end
end
