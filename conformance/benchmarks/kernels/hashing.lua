-- CRC-32, a rotating mixer and Adler-32 over a string, in 32 bits by masking.
-- needs: Lua 5.4
local crc_table = {}
for byte = 0, 255 do
  local crc = byte
  for _ = 1, 8 do crc = crc & 1 == 1 and 0xEDB88320 ~ (crc >> 1) or crc >> 1 end
  crc_table[byte] = crc
end

local function crc32(text)
  local crc = 0xFFFFFFFF
  for i = 1, #text do crc = crc_table[(crc ~ text:byte(i)) & 0xFF] ~ (crc >> 8) end
  return crc ~ 0xFFFFFFFF
end

local function rotate(x, n) return ((x << n) | (x >> (32 - n))) & 0xFFFFFFFF end

local function mix(text)
  local a, b, c, d = 0x61707865, 0x3320646E, 0x79622D32, 0x6B206574
  for i = 1, #text do
    a = (a + b + text:byte(i)) & 0xFFFFFFFF
    d = rotate(d ~ a, 16)
    c = (c + d) & 0xFFFFFFFF
    b = rotate(b ~ c, 7)
  end
  return a ~ b ~ c ~ d
end

local function adler32(text)
  local low, high = 1, 0
  for i = 1, #text do
    low = (low + text:byte(i)) % 65521
    high = (high + low) % 65521
  end
  return high << 16 | low
end

local text, digest = ("The quick brown fox jumps over the lazy dog. "):rep(2000), 0
for round = 1, 300 do
  local message = text .. round
  digest = digest ~ crc32(message) ~ mix(message) ~ adler32(message)
end
print(string.format("%08x", digest))
