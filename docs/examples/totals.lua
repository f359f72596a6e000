-- A hot function that meets an unexpected type, and then a changed constant. `mihir --jit-log` shows each event.
TAX = 2

local function total(prices)
  local sum = 0
  for i = 1, #prices do sum = sum + prices[i] end
  return sum + TAX
end

for _ = 1, 1600 do total { 10 } end
print(total { 10, 20, 30 })  --> 62
print(total { 10, 0.5 })     --> 12.5
TAX = 3
print(total { 10 })          --> 13
