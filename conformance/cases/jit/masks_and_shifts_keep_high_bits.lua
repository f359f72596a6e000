-- Arithmetic under a mask may be narrow only where the high bits cannot matter.
local function mix(a, b, n)
  return (a + b) & 0xFFFFFFFF, ((a & 0xFF) + (b & 0xFF)) >> 8, ((a & 0xFFFFFFFF) * (b & 0xFFFFFFFF)) >> 32,
    ((a << 7) | (a >> 25)) & 0xFFFFFFFF, (a << n) | (a >> (64 - n)), (a >> n) & 0xFFFFFFFF, -(a & 0xFFFFFFFF) // 3,
    (a & 0xFFFFFFFF) < (b & 0xFFFFFFFF), ~(a & 0xFF)
end
local sum = 0
for i = 1, 3000 do sum = sum + mix(i, 3, 1) end
print(sum)
for _, a in ipairs { -1, 0xFFFFFFFF, 0x80000000, 0x123456789ABCDEF0, math.mininteger } do
  for _, n in ipairs { 0, 31, 32, 63, 64, 65, -1, -64, math.mininteger } do print(mix(a, 0x7FFFFFFF, n)) end
end
