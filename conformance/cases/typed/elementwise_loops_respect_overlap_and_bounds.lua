-- Element-wise loops may run several elements at a time, but give what one at a time would.
local function axpy(y: number[], x: number[], a: number, first: integer, last: integer)
  for i = first, last do y[i] = y[i] + a * x[i] end
end
local function shift(a: integer[], mask: integer, last: integer)
  for i = 1, last do a[i + 1] = a[i] ~ mask end
end
local function fill(a: integer[], value: integer, last: integer)
  for i = 0, last do a[i] = value end
end
local function ramp(n)
  local a = table.numarray(n)
  for i = 1, n do a[i] = i / 4 end
  return a
end
local function digest(a)
  local sum = 0
  for i = 0, #a do sum = sum + a[i] * (i % 7 + 1) end
  return sum
end

for _ = 1, 3000 do
  axpy(ramp(9), ramp(9), 2.0, 1, 9)
  shift(table.intarray(9), 1, 8)
  fill(table.intarray(9), 1, 9)
end
for distance = -5, 5 do
  local whole = ramp(60)
  axpy(table.slice(whole, 10, 37), table.slice(whole, 10 + distance, 37), 0.5, 1, 37)
  print(distance, digest(whole))
end
local bits = table.intarray(40, 6)
shift(bits, 3, 39)
print(digest(bits))
for _, last in ipairs { 21, 22, 30, math.maxinteger } do
  local y, ones = ramp(21), table.intarray(21)
  print(pcall(axpy, y, ramp(40), 1.0, 1, last) == (last == 21), digest(y), (pcall(fill, ones, 5, last)), digest(ones))
end
print((pcall(axpy, ramp(21), ramp(21), 1.0, -8, 12)))
