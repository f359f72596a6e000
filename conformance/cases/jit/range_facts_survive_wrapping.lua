-- What a comparison proves about a value does not carry over to a sum that wraps.
local list = { 10, 20, 30 }
local function probe(i)
  if i > 0 then
    local after = i + 1
    return after > 0, after > i, list[after], after % 4, after // 4
  end
  return -i >= 0, math.abs(i) >= 0, i - 1 < 0, list[-i]
end
for i = 1, 3000 do probe(i % 5 - 2) end
for _, i in ipairs { 2, 3, math.maxinteger, math.mininteger, (1 << 32) + 1, -(1 << 32) - 1 } do print(probe(i)) end
