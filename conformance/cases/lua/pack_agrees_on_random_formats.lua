-- Seeded formats, faulty ones included, pack, measure and unpack as in the reference.
-- skip: gc-stress
math.randomseed(2)
local function pick(list) return list[math.random(#list)] end
local options = { " ", "\0" }
for option in ("< > = ! !4 !3 b B h H i i3 I3 I i8 I9 i16 i0 j J l T f d n s s1 s16 z x X c c0 c3 y"):gmatch("%S+") do
  options[#options + 1] = option
end
local values = { 0, 1, -1, 127, 128, -129, 70000, math.mininteger, 1.5, "10", "abc", "a\0", ("x"):rep(300) }
local bytes = { "\0", "\0\0\0\0\0\0\0", "\1", "\3", "a", "\255\255\255\255" }
local function show(...)
  for _, value in ipairs { ... } do io.write(("%q "):format(value)) end
  print()
end

for _ = 1, 3000 do
  local format, data = "", ""
  for _ = 1, math.random(4) do format = format .. pick(options) end
  for _ = 1, math.random(16) do data = data .. pick(bytes) end
  show(format, pcall(string.packsize, format))
  show(pcall(string.pack, format, pick(values), pick(values), pick(values)))
  show(pcall(string.unpack, format, data, pick { 1, 1, 2, -9, 200 }))
end
