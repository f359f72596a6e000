-- A hot loop that goto enters at its middle or its top computes the same as ever.
local function run(n, from_middle)
  local i, total = 0, 0
  if from_middle then goto middle end
  ::top::
  total = total + i
  ::middle::
  i = i + 1
  if i % 3 == 0 then goto middle end
  if i < n then goto top end
  return i, total
end
print(run(3000, false))
print(run(3000, true))
for _ = 1, 300 do run(5, true) end
print(run(4.5, false))
