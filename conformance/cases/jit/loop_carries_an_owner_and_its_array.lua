-- A table that one iteration stores and the next loads is still an owner that the collector can see.
local list, sum = { 3, 1, 4, 1, 5 }, 0
local function work(rounds)
  for round = 1, rounds do
    list[2] = #{ round }
    for i = 1, 3 do
      if list[#list] >= 2 then list = list end
      sum = sum + list[i]
    end
  end
end
for _ = 1, 30 do work(100) end
print(sum)
