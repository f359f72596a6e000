local probe, expect = require "probe", dofile(arg[0]:gsub("[^/]*$", "support/expect.lua", 1))

local thread = probe.spawn(function(a, b) return coroutine.yield(a + b, "more") * 2 end)
expect "status 1 context 1 3 more" (probe.resume(thread, 1, 2))
expect "status 0 context 0 10" (probe.resume(thread, 5))
expect "status 2 context 0 cannot resume dead coroutine" (probe.resume(thread))

local closed
thread = probe.spawn(function()
  local _ <close> = setmetatable({}, { __close = function() closed = true end })
  error("broken", 0)
end)
expect "status 2 context 2 broken" (probe.resume(thread))
expect "nil 2" (closed, probe.reset(thread))
expect "true 42" (closed, probe.extra_space())

coroutine.wrap(function()
  expect "status 0 context 0 ABC" (probe.call_on_main(function(text) collectgarbage() return text:upper() end, "abc"))
  expect "status 2 context 0 oops" (probe.call_on_main(error, "oops"))
end)()

for _, on_new_thread in ipairs { false, true } do
  local busy = "local t = {} for i = 1, 1e5 do t[i % 10 + 1] = probe.concat(i, 'x') end return t[1]"
  expect "0 100000x" (probe.in_new_state(busy, on_new_thread))
  expect "2 oops" (probe.in_new_state("probe.throw_value 'oops'", on_new_thread))
  local before = probe.finalized_count()
  probe.in_new_state("kept = probe.box(1)", on_new_thread)
  expect "1" (probe.finalized_count() - before)
end
