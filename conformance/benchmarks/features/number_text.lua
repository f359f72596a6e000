-- Numbers to text and back.
local length, sum = 0, 0
local N = 600000
for i = 1, N do
  local whole, fraction = tostring(i * 37), tostring(i + 0.37)
  length = length + #whole + #fraction + #(i .. "")
  sum = sum + tonumber(whole) + tonumber(fraction) + tonumber("ff", 16)
end
print(length, string.format("%.2f", sum))
