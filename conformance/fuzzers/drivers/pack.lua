-- A format and its arguments, which are also the bytes to unpack.
local format = parts()[1]
local bytes = input:sub(#format + 2)

try(string.packsize, format)
try(string.unpack, format, bytes)
try(string.unpack, format, bytes:rep(3), #bytes % 7 - 3)
-- A wide `c` would only measure the allocator.
if not format:find("c%d%d%d%d%d") then
  local packs, packed = try(string.pack, format, arguments())
  if packs then try(string.unpack, format, packed) end
end
return report()
