-- A call site that has seen one closure does not take its upvalues for those of its siblings.
local function scaler(k) return function(x) return x * k end, function(new) k = new end end
local function apply(f)
  local total = 0
  for i = 1, 2000 do total = total + f(i) end
  return total
end
local double, set = scaler(2)
local half = scaler(0.5)
print(apply(double), apply(half))
set(3)
print(apply(double))
debug.upvaluejoin(double, 1, half, 1)
print(apply(double))
debug.setupvalue(half, 1, -1)
print(apply(double), apply(math.abs), apply(setmetatable({}, { __call = function(_, x) return x + 1 end })))
