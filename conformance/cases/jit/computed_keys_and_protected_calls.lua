-- Computed keys, `xpcall`, `getmetatable`, `math.random` and float `%` need no call once hot, and still notice changes.
local names = { "x", "y", ("long"):rep(20), "missing" }
local record, dictionary, class = { x = 1, y = 2 }, {}, { x = 1 }
for i = 1, 300 do dictionary["k" .. i] = i end
local object = setmetatable({}, { __index = class })
local function bump(t, key) t[key] = (t[key] or 0) + 1 end
local seen = 0
for i = 1, 6000 do
  for _, t in ipairs { record, dictionary, class } do bump(t, names[i % 4 + 1]) end
  if i % 1000 == 0 then record.missing, dictionary.x = nil, nil end
  seen = seen + object.x + record.x + record.y
end
print(seen, record.missing, dictionary.x, dictionary.y, record[names[3]], class.missing)

local function risky(n) if n % 500 == 0 then error(n) end return n, n + 1 end
local total = 0
for i = 1, 6000 do
  local ok, a, b = xpcall(risky, function(problem) return problem + i end, i)
  total = total + (ok and a + b or -a)
end
print(total)

local shown = {}
local things = { setmetatable({}, shown), {}, "text", object }
local same, hidden = 0, 0
for i = 1, 8000 do
  if i == 6000 then shown.__metatable = "hidden" end
  local metatable = getmetatable(things[i % 4 + 1])
  if metatable == shown then same = same + 1 elseif metatable == "hidden" then hidden = hidden + 1 end
end
print(same, hidden)

math.randomseed(7)
local draws, remainders = 0, 0
for i = 1, 6000 do
  draws = draws + math.random(i) + math.random(-3, 3) + math.random()
  local a, b = (math.random() - 0.5) * 10.0 ^ (i % 22), (math.random() - 0.5) * 2.0 ^ (i % 9)
  for _, x in ipairs { a % b, (b * i) % b, (0.1 * i) % 0.1, -0.0 % b, a % math.huge } do
    remainders = remainders * 31 + string.unpack("i8", string.pack("d", x))
  end
end
print(draws, remainders)
