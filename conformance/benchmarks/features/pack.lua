-- Binary records written with string.pack and read back.
-- needs: Lua 5.4
local total = 0
local N = 1000
for _ = 1, N do
  local records = {}
  for i = 1, 1000 do records[i] = string.pack("<I4i2ds1", i, i % 100 - 50, i / 4, "sensor") end
  local data, position = table.concat(records), 1
  while position <= #data do
    local id, offset, reading, name
    id, offset, reading, name, position = string.unpack("<I4i2ds1", data, position)
    total = total + id + offset + reading + #name
  end
end
print(total)
