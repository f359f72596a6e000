-- skip: gc-stress
-- `next` skips what it has seen to be nil, but finds whatever is stored there later, by any route.
local function fill(t, first, last) for i = first, last do t[i] = i end end
local function drain(t, count)
  local sum = 0
  for _ = 1, count do
    local key, value = next(t)
    sum, t[key] = sum + value, nil
  end
  return sum
end
local stores = {
  function(t, i) t[i] = i end,
  function(t, i) rawset(t, i, i) end,
  function(t, i) table.move({ i }, 1, 1, i, t) end,
  function(t, i) table.move(t, 30000, 30000, i); t[i] = t[i] and i end,
}
for _, store in ipairs(stores) do
  local t = {}
  fill(t, 1, 30000)
  for i = 1, 5000 do store(t, i) end
  print(drain(t, 20000), next(t))
  for _, index in ipairs { 15000, 9000, 2, 1 } do
    t[1], t[index + 1] = nil, nil
    store(t, index)
    print(next(t))
    t[index] = nil
    print(next(t))
  end
  print(drain(t, 10000), next(t))
  fill(t, 1, 12000)
  print(drain(t, 11000), next(t))
end
