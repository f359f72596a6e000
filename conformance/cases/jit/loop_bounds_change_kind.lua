-- A hot numeric loop takes float bounds, either sign of step, and the ends of the integers.
local function walk(first, last, step)
  local count, final = 0, nil
  for i = first, last, step do count, final = count + 1, i end
  return count, final
end
for _ = 1, 1000 do walk(1, 5, 1) end
print(walk(5, 1, -2))
print(walk(1, 3.5, 1))
print(walk(1.0, 3, 1))
print(walk(1, 2, 0.25))
print(walk(math.maxinteger - 2, math.huge, 1))
print(walk(math.mininteger + 2, -math.huge, -1))
print(walk(math.mininteger, math.maxinteger, math.maxinteger))
print(walk(1, 0 / 0, 1))
print(pcall(walk, 1, 5, 0))
print(pcall(walk, 1, "5", 1))
