-- A concatenation with an integer is the same string as one made in any other way, however long it is.
-- skip: gc-stress
local checked = 0
for digits = 0, 18 do
  local power = math.tointeger(10 ^ digits)
  for _, int in ipairs { power - 1, power, power + 1, -power, 1234567890123456789 // power } do
    for length = 0, 16 do
      local text = ("k"):rep(length)
      assert(text .. int == ("%s%d"):format(text, int))
      assert(int .. text == ("%d%s"):format(int, text))
      assert(int .. text .. length == ("%d%s%d"):format(int, text, length))
      checked = checked + 1
    end
  end
end
for group = 0, 9999 do
  local int = group * 100010001
  assert("" .. int == ("%d"):format(int))
end
print(checked, 0 .. "", "" .. math.mininteger, 1 .. 2.0)
