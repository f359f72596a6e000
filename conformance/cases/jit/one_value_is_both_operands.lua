-- An operator whose operands have had different types gets one value for both, which stays usable afterwards.
local function pick(a, b) if a < b then return a end return b + 1 end
local function work(x, y)
  local same = pick(x, x)
  return same + pick(y, 2)
end
local total = 0
for i = 1, 4000 do total = total + select(2, pcall(work, i, i % 3 == 0 and 0.5 or i % 5)) end
print(total)
print(work(15, 1.5))
print(work(1.5, 1))
