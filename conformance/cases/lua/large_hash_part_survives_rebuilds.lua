-- A large table keeps every entry as it grows, as keys come and go, and as it shrinks.
-- skip: gc-stress
local long = ("x"):rep(50)
local function key(i) return ({ "k" .. i, -i, i + 0.5, long .. i })[i % 4 + 1] end
local map = {}
local function check(first, last, step)
  local count = 0
  for k, i in pairs(map) do
    assert(k == key(i))
    count = count + 1
  end
  for i = 1, last do assert(map[key(i)] == (i >= first and (i - first) % step == 0 and i or nil)) end
  print(count)
end

for i = 1, 70000 do
  map[key(i)] = i
  if i % 2 == 0 then map[key(i)] = nil end
end
check(1, 70000, 2)
for i = 70001, 200000, 2 do map[key(i)], map[key(i - 70000)] = i, nil end
check(130001, 200000, 2)
for i = 130001, 199990, 2 do map[key(i)] = nil end
for i = 200001, 400000, 2 do map[key(i)], map[key(i - 10)] = i, nil end
check(399991, 400000, 2)
