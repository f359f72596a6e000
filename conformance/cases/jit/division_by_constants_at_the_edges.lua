-- Floor division and modulo by a constant are exact for every sign and size of dividend.
local divisors = { 1, -1, 2, -2, 3, -3, 7, 10, -10, 256, 641, 1000000007, 1 << 31, 1 << 32, (1 << 32) + 1, 1 << 62,
  math.maxinteger, math.mininteger }
local dividends = { 0, 1, -1, 6, -6, 7, -7, 1 << 31, -(1 << 31), (1 << 32) - 1, math.maxinteger, math.mininteger,
  math.mininteger + 1 }
for _, divisor in ipairs(divisors) do
  local divide = load(("local x = ... return x // %q, x %% %q, (x & 0xFFFFFFFF) // %q"):format(divisor, divisor, divisor))
  local sum = 0
  for i = 1, 2000 do
    local quotient, remainder, narrow = divide(i)
    sum = sum + quotient + remainder + narrow
  end
  print(divisor, sum)
  for _, x in ipairs(dividends) do print(x, divide(x)) end
end
