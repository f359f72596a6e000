-- A search in progress survives the same pattern, and thousands of others, being used meanwhile.
-- skip: gc-stress
local pair = "(%a+)=(%d+)"
local function disturb()
  for i = 1, 3000 do assert(("x" .. i):find("^x" .. i .. "%f[%z]")) end
  assert(("other=99"):match(pair))
  collectgarbage()
end
print(("a=1, bc=23, def=456"):gsub(pair, function(key, value) disturb() return value .. ":" .. key end))
for key, value in ("a=1, bc=23"):gmatch(pair) do
  disturb()
  print(key, value)
end
