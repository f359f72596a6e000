-- table.insert and table.remove at the end, the front and the middle of short lists.
local total = 0
local N = 8000
for _ = 1, N do
  local list = {}
  for i = 1, 400 do table.insert(list, i) end
  for _ = 1, 350 do total = total + table.remove(list) end
  for i = 1, 50 do
    table.insert(list, 1, i)
    table.insert(list, math.floor(#list / 2), i)
  end
  while #list > 0 do total = total + table.remove(list, 1) end
end
print(total)
