-- Integers, floats and strings sort by `<`, whatever their signs, zero bytes and shared prefixes.
math.randomseed(4)
local function pick(list) return list[math.random(#list)] end
for _, make in ipairs {
  function() return math.random(0) >> math.random(0, 2) * 31 end,
  function() return pick { 1 / 0, -1 / 0, 0.0, 5e-324, math.random() - 0.5, -math.random() * 1e300 } end,
  function() return ("p"):rep(pick { 0, 7, 8, 16, 200 }) .. pick({ "", "\0", "a", "\255" }):rep(math.random(0, 9)) end,
} do
  for _, size in ipairs { 2, 9, 300 } do
    local list = {}
    for i = 1, size do list[i] = make() end
    table.sort(list)
    print(("%q "):rep(size):format(table.unpack(list)))
  end
end
