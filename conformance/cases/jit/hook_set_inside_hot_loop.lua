-- A hook that a hot loop sets takes effect at once, in small callees too.
local function add(a, b)
  return a + b
end
local events, total = {}, 0
local function record(event, line) events[#events + 1] = line or event end
for i = 1, 3000 do
  if i == 2500 then debug.sethook(record, "crl") end
  total = add(total, i)
  if i == 2501 then debug.sethook() end
end
print(total, table.concat(events, " "))
