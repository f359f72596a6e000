-- Library calls that were compiled for ordinary arguments still follow the manual for all the others.
local function try(source, usual, ...)
  local f = load("local a, b = ... local r = table.pack(" .. source .. ") return r.n, r[1], r[2]", "=" .. source)
  for _ = 1, 300 do f(usual[1], usual[2]) end
  for _, unusual in ipairs { ... } do print(source, select(2, pcall(f, unusual[1], unusual[2]))) end
end
try("math.floor(a)", { 2.5 }, { -0.0 }, { -2.5 }, { 2 ^ 63 }, { -2 ^ 63 }, { math.huge }, { "3.5" }, { 7 }, {})
try("math.ceil(a)", { 2.5 }, { -0.5 }, { 1e100 }, { math.mininteger })
try("math.abs(a)", { -2 }, { math.mininteger }, { -0.0 }, { "-1" })
try("math.fmod(a, b)", { 7, 2 }, { -7, 2 }, { math.mininteger, -1 }, { 1, 0 }, { -6.0, 2 })
try("math.max(a, b)", { 1, 2 }, { 2, 2.0 }, { 2.0, 2 }, { 1 })
try("math.tointeger(a)", { 2.0 }, { 2.5 }, { 2 ^ 63 }, { {} })
try("a:byte(b)", { "abc", 2 }, { "abc", 0 }, { "abc", -1 }, { "abc", 4 }, { "", 1 }, { "abc", 2.0 }, { "abc", 2.5 }, { "abc" })
try("a:sub(b, b)", { "abc", 2 }, { "abc", 0 }, { "abc", -3 }, { "abc", -4 }, { "abc", math.mininteger }, { "abc", 1 << 32 | 1 })
try("string.char(a)", { 65 }, { 256 }, { -1 }, { 66.0 }, { "67" })
try("string.len(a)", { "abc" }, { 1234 }, { {} })
try("rawget(a, b)", { { 5 }, 1 }, { { 5 }, 1.0 }, { { 5 }, 0 / 0 }, { "s", 1 })
try("table.unpack(a, b)", { { 1, 2 }, 1 }, { {}, 1 }, { { 1, 2 }, 0 }, { { 1, 2 }, 3 })
try("table.remove({ 1, 2 }, a)", { 1 }, { 3 }, { 0 }, { 4 }, {})
try("assert(a, b)", { 1, "why" }, { false, "why" }, { nil, 5 })
try("tonumber(a, b)", { "10" }, { "0x" }, { " 1e1 " }, { "inf" }, { "1_0" }, { "z", 36 }, { "10\0" }, { "9223372036854775808" })
