local probe, expect = require "probe", dofile(arg[0]:gsub("[^/]*$", "support/expect.lua", 1))

local box = probe.box(7, { "kept" })
probe.collect()
local number, attached, missing, missing_type = probe.unbox(box)
expect "7 kept nil -1" (number, attached[1], missing, missing_type)
expect "false bad argument #1 to 'probe.unbox' (Box expected, got FILE*)" (pcall(probe.unbox, io.stdout))
box = nil
probe.collect()
expect "1" (probe.finalized_count())

local tick = probe.counter(10)
tick()
expect "12 true" (tick())
local pushed, is_same_pointer = probe.push_self()
expect "true true" (pushed == probe.push_self, is_same_pointer)

local file = probe.stream()
expect "true" (probe.put(file, "from C\n"))
file:write "from Lua":seek "set"
expect "from C from Lua" (file:read("l", "a"))
expect "closed by C" (file:close())
expect "closed file 2" (io.type(file), probe.finalized_count())
probe.stream()
probe.collect()
expect "3" (probe.finalized_count())

-- Each makes 50 MB of garbage while one C function is running.
assert(probe.make_garbage(500) < 10000)
local peak = 0
probe.repeatk(function() peak = math.max(peak, collectgarbage "count", #("x"):rep(100000) * 0) end, 500)
assert(peak < 10000)
