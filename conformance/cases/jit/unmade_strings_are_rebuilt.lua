-- Concatenations and substrings that are used up on the spot behave as strings, whatever happens before their use.
local text = ("abcdefghij"):rep(30)
local function temporaries()
  local seen = {}
  for index = 1, 12 do
    local name, value = debug.getlocal(2, index)
    if name == "(temporary)" and type(value) == "string" then seen[#seen + 1] = value end
  end
  return table.concat(seen, ","):match("[^,]*")
end
local function other(i)
  if i % 997 == 0 then collectgarbage() end
  if i == 4000 then return 4000 end
  if i == 4500 then return temporaries() end
  return i % 3 == 0 and "bcd" or "k" .. i
end
local hits, total = 0, 0
for i = 1, 5000 do
  local part = i < 4200 and i or i < 4600 and i + 0.5 or "s"
  if "k" .. part == other(i) then hits = hits + 1 end
  if text:sub(i % 20 - 5, i % 7 + 1) == other(i + 10000) then hits = hits + 1 end
  if text:sub(i % 10, i % 10 + 2) == text:sub(i % 30, i % 30 + 2) then hits = hits + 1 end
  if text:sub(400) .. "" ~= "" or i .. "" == i then hits = hits - 100 end
  total = total + #(text .. part .. text:sub(-i % 9)) + #text:sub(i % 400, -3) + #((part .. "x") .. (text:sub(1, 2) .. i))
end
print(hits, total)

local function join(a, b) return a:sub(2, -2) .. b end
local function measure(a, b) return #(a .. b) end
for _ = 1, 3000 do assert(join("[x]", "y") == "xy" and measure("a", "b") == 2) end
local object = setmetatable({}, { __concat = function(a) return { a, a } end })
print(join("[x]", object)[1], measure("a", object), measure(("x"):rep(100000), 1.5), pcall(join, "[x]", nil))

local file = io.tmpfile()
for i = 1, 3000 do
  file:write("<", i .. ":" .. text:sub(1, i % 4), i, i < 2900 and ">" or 1.0)
  file:write(text:sub(i % 5, 3))
end
file:seek("set")
local written = file:read("a")
print(#written, written:sub(-40))
local function log(i) return (file:write(i .. "\n")) end
for i = 1, 3000 do log(i) end
file:close()
print(pcall(log, 1))
