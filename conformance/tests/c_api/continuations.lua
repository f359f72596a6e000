local probe, expect = require "probe", dofile(arg[0]:gsub("[^/]*$", "support/expect.lua", 1))

local wrap, yield = coroutine.wrap, coroutine.yield

local co = wrap(probe.yield)
expect "1 2" (co(1, 2))
expect "3" (co(3))

co = wrap(probe.yieldk)
expect "b" (co("a", "b"))
expect "status 1 context 7 a c" (co "c")

expect "status 0 context 0 nil" (wrap(probe.callk)(type, nil))
co = wrap(probe.callk)
expect "out" (co(yield, "out"))
expect "status 1 context 5 in" (co "in")

co = wrap(probe.pcallk)
co(function() yield() error("late", 0) end)
expect "status 2 context 6 late" (co())
expect "status 2 context 6 early" (wrap(probe.pcallk)(error, "early"))
expect "status 2 context 0 outside" (probe.pcallk(error, "outside"))

expect "false attempt to yield across a C-call boundary" (coroutine.resume(coroutine.create(probe.call), yield))
expect "false attempt to yield from outside a coroutine" (pcall(probe.yield))

co = wrap(function() return probe.repeatk(yield, 2000) end)
for _ = 1, 2000 do co() end
expect "2000" (co())

-- Coroutines that wait in C can be closed, or left to the collector.
for i = 1, 300 do
  local waiting = coroutine.create(probe.callk)
  coroutine.resume(waiting, yield)
  if i % 2 == 0 then assert(coroutine.close(waiting)) end
end
collectgarbage()
