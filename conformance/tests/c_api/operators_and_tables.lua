local probe, expect = require "probe", dofile(arg[0]:gsub("[^/]*$", "support/expect.lua", 1))

local magic = setmetatable({}, {
  __add = function() return "sum" end, __unm = function() return "negated" end, __lt = function() return 1 end,
  __concat = function(a) return type(a) end, __len = function() return 9 end, __tostring = function() return "magic" end,
  __index = function(_, key) return key .. "?" end, __newindex = function(t, key, value) rawset(t, key, value * 2) end,
})
expect "5 3.5 -2 sum negated" (probe.arith(0, 2, 3), probe.arith(5, 7, 2), probe.arith(13, 1), probe.arith(0, 1, magic),
  probe.arith(12, magic))
expect "false attempt to perform arithmetic on a table value" (pcall(probe.arith, 0, 1, {}))
expect "true false true" (probe.compare(0, 1, 1.0), probe.compare(2, "b", "a"), probe.compare(1, magic, 1))
expect "a12.5  astring" (probe.concat("a", 1, 2.5), probe.concat(), probe.concat("a", "b", magic))
expect "9 2 magic" (probe.length(magic), probe.length { 1, 2 }, probe.describe(magic))

expect "key? 4" (probe.get(magic, "key"))
probe.set(magic, "key", 4)
expect "8 3" (probe.get(magic, "key"))
expect "false attempt to index a number value" (pcall(probe.get, 1, 1))
local copy = probe.copy { 10, 20, x = 1, [2.5] = 2 }
expect "2 20 1 2" (#copy, copy[2], copy.x, copy[2.5])

local first, second = probe.ref "first", probe.ref "second"
expect "first second -1" (debug.getregistry()[first], debug.getregistry()[second], probe.ref(nil))
probe.unref(first)
expect "true true" (probe.ref "third" == first, probe.ref "fourth" > second)
