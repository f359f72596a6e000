-- string.format with the common conversions.
local names, length, last = { "alpha", "beta", "gamma", "delta" }, 0, nil
local N = 500000
for i = 1, N do
  local name = names[i % 4 + 1]
  last = string.format("%-8s|%6d|%8.2f|%04x", name, i, i / 7, i % 65536)
  length = length + #last + #("%s=%d"):format(name, i) + #("%q %g"):format(name, i / 3)
end
print(length, last)
