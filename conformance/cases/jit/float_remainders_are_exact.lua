-- The quick way to a float's remainder agrees with `fmod` at the edges of where it applies.
local dividends = { 0.0, -0.0, 5e-324, 0.1, 1.5, -1.5, 9999999.999999998, 1e7, 2^32 - 2^-20, 2^52 - 0.5, 2^52, 2^53, 1e300, 1 / 0 }
local divisors = { 1.0, 3.0, 1e7, 2^32, 2^52 - 1, 2^52, 0.1, 2.5, -3.0, 1 / 0 }
local function variable(a, b) return a % b end
local function constant(a) return a % 1e7, a % 3, a % 2^32 end
local function reference(a, b)
  local rest = math.fmod(a, b)
  return rest ~= 0 and (rest < 0) ~= (b < 0) and rest + b or rest
end
local function same(a, b) return a ~= a and b ~= b or a == b and 1 / a == 1 / b end
for i = 1, 3000 do
  local b = (i * 7919 % 100003 + 1) * 1.0
  local multiple = b * (i * 104729 % 2^(i % 35))
  local below = multiple * (1 - 2^-53)
  assert(same(variable(below, b), reference(below, b)) and variable(multiple, b) == 0 and constant(below) == reference(below, 1e7))
end
for _, a in ipairs(dividends) do
  for _, b in ipairs(divisors) do assert(same(variable(a, b), reference(a, b))) end
  if a < 1 / 0 then print(("%a %a %a"):format(constant(a))) end
end
