-- Ties end up where users of the reference find them, with or without a comparator.
math.randomseed(3)
local by_rank = { __lt = function(a, b) return a.rank < b.rank end }
for _, size in ipairs { 2, 3, 4, 7, 20, 100 } do
  local records, objects, numbers = {}, {}, {}
  for i = 1, size do
    records[i] = setmetatable({ rank = math.random(4), id = i }, by_rank)
    objects[i] = records[i]
    numbers[i] = ({ 0.0, -0.0, 1.0, i % 2 == 0 and size > 7 and 1 or 2.5 })[math.random(4)]
  end
  local comparisons = 0
  table.sort(records, function(a, b) comparisons = comparisons + 1 return a.rank > b.rank end)
  table.sort(objects)
  table.sort(numbers)
  for i = 1, size do io.write(records[i].id, ":", objects[i].id, ":", tostring(numbers[i]), " ") end
  print(comparisons, pcall(table.sort, numbers, function(a, b) return a <= b end))
end
