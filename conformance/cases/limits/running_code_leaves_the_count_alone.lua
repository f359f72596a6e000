-- What the VM learns about a function as it runs is not among the bytes that `collectgarbage` counts.
local step = load("local t, n = ... " .. ("t.x = t.x + n "):rep(2000))
local counter = { x = 0 }
collectgarbage()
collectgarbage()
local before = collectgarbage("count")
for n = 1, 3 do step(counter, n) end
collectgarbage()
print(counter.x, collectgarbage("count") <= before + 1)
