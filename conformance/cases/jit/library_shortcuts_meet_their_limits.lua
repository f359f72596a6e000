-- Formats, byte ranges, assertions, lists with a class and the first variable arguments, hot and then unusual.
local function show(name, count) return ("%s=%d;"):format(name, count), ("%s"):format(name) end
local function bytes(s, i, j) local a, b, c = s:byte(i, j) return a, b, c end
local function check(value, i) local kept = assert(value, "item " .. i .. " is missing") return kept end
local function push(list, value) table.insert(list, value) list[#list + 1] = value return table.remove(list), #list end
local function firsts(_, ...) local a, b, c = ... return a, b, c end
local classes, total = {}, 0
for i = 1, 8 do classes[i] = { __index = { [0] = "inherited" } } end
for i = 1, 4000 do
  local a, b, c = bytes("abcdefgh", i % 6 + 1, i % 6 + 3)
  total = total + #show("k" .. i, i) + a + b + c + check(i, i) + push(setmetatable({}, classes[i % 8 + 1]), i)
  total = total + select("#", pcall(firsts, table.unpack(classes, 1, i % 6)))
end
print(total)
print(show(1.5, 2.0), show("a\0b", "3"), show(true, 1), (pcall(show, "x", 1.5)), (pcall(show, "x")))
for _, range in ipairs { { 7, 9 }, { 0, 2 }, { -3, -1 }, { 2, 3 }, { 1, 5 }, { math.maxinteger, math.mininteger + 1 } } do
  print(bytes("abcdefgh", range[1], range[2]))
end
print(pcall(check, false, 7))
print(push(setmetatable({}, classes[1]), nil))
classes[2].__len = function() return 5 end
print(push(setmetatable({}, classes[2]), "x"))
classes[3].__newindex = function(list, key) rawset(list, key, "replaced") end
print(push(setmetatable({}, classes[3]), "x"))
print(firsts()) print(firsts(0, 1)) print(firsts(0, 1, false, 3, 4))
getmetatable("").__tostring = function() return "?" end
local shown = show("k", 1)
getmetatable("").__tostring = nil
print(shown)
