local probe, expect = require "probe", dofile(arg[0]:gsub("[^/]*$", "support/expect.lua", 1))

expect "c a b" (probe.rotate(1, 1, "a", "b", "c"))
expect "a c d b" (probe.rotate(2, -1, "a", "b", "c", "d"))
expect "c d e a b" (probe.rotate(-5, 3, "a", "b", "c", "d", "e"))
expect "a nil nil" (probe.settop(3, "a"))
expect "a" (probe.settop(-3, "a", "b", "c"))
expect "50000" (select("#", probe.count_up(50000)))
expect "false stack overflow (counting)" (pcall(probe.count_up, 2000000))
expect "string 1:16 1:16.0 1 -1" (probe.inspect "0x10")
expect "number 0:0 1:1.5 1 -1" (probe.inspect(1.5))
expect "table 0:0 0:0.0 0 -1" (probe.inspect {})
expect "-1 two 3.5 x % € 9223372036854775807 7 8 1.0 2.0 3.0 4.0 5.0 6.0 7.0 8.0 (null) 0x10" (probe.format_many())

expect "3 4 1 0.5" (probe.check("3", 4, nil, nil))
expect "false bad argument #1 to 'probe.check' (number has no integer representation)" (pcall(probe.check, 1.5, ""))
expect "false bad argument #2 to 'probe.check' (string expected, got no value)" (pcall(probe.check, 1))
expect "false bad argument #3 to 'probe.check' (invalid option 'blue')" (pcall(probe.check, 1, "", "blue"))
expect "false bad argument #-1 to 'probe.check_last' (table expected, got number)" (pcall(probe.check_last, 1))

expect "a--b--" (probe.gsub("a.b.", ".", "--"))
expect "1;nil;x; 1" (probe.join(1, nil, "x"))
local long = ("x"):rep(3000)
local collecting = setmetatable({}, { __tostring = function() collectgarbage() return long end })
expect((long .. ";"):rep(3) .. " 1")(probe.join(long, collecting, collecting))

-- Appending to a string must not disturb the NUL that C relies on.
local grown = long .. "a"
for _ = 1, 3 do grown = grown .. "b" end
expect "true" (probe.hold_string(grown, function() grown = grown .. "c"; collectgarbage() end))
