-- An operator whose operands have had different types gets one value for both, which stays usable afterwards.
local function pick(a, b) if a < b then return a end return b + 1 end
local function difference(a, b) return a - b end
local function work(x)
  local zero = difference(x, x)
  local kind = math.type(zero)
  return pick(x, x), kind, x - 2
end
for i = 1, 100 do pick(i + 0.5, 50); difference(0.5, i) end
local function constant() local two = 2 return pick(two, two), difference(two, two), two end
for i = 1, 3000 do work(i); constant() end
print(work(15))
print(work(1.5))
print(constant())
