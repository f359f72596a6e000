-- Traversal finds every element of an array, whatever the length of the gaps that removals leave.
for _, gap in ipairs { 1, 2, 255, 256, 257, 258, 513, 1500 } do
  local t = {}
  for i = 1, 3000 do t[i] = i % 2 == 0 end
  for i = 1, 3000 do
    if i % (gap + 1) ~= 0 then t[i] = nil end
  end
  local count, sum = 0, 0
  for key in pairs(t) do count = count + 1 end
  for key in function() return next(t) end do sum, t[key] = sum + key, nil end
  print(gap, count, sum)
end
