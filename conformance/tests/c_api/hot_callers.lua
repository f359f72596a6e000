local probe, expect = require "probe", dofile(arg[0]:gsub("[^/]*$", "support/expect.lua", 1))

-- The callback breaks, in turn, each thing that its compiled caller may rely on.
STEP = 1
local scale, point = 1, { x = 1 }
local function deep(n) return n == 0 and 0 or 1 + deep(n - 1) end
local function callback(i)
  if i == 2000 then STEP = 2 end
  if i == 2500 then scale = 0.5 end
  if i == 3000 then point.x = nil; setmetatable(point, { __index = { x = 3 } }) end
  if i == 3500 then deep(20000) end
  if i == 4000 then collectgarbage() end
  if i == 4500 then pcall(probe.call, probe.fail, "caught") end
  return i
end

local total = 0
for i = 1, 5000 do total = total + probe.call(callback, i) + STEP * scale * point.x end
expect "12512002.0" (total)

local failures = 0
for i = 1, 3000 do
  if not pcall(probe.call, assert, i % 100 ~= 0) then failures = failures + 1 end
end
expect "30" (failures)

local next_value = coroutine.wrap(function() for i = 1, 3000 do probe.callk(probe.yield, i) end end)
total = 0
for _ = 1, 3000 do total = total + next_value() end
expect "4501500" (total)
