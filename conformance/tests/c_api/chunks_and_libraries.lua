local probe, expect = require "probe", dofile(arg[0]:gsub("[^/]*$", "support/expect.lua", 1))

local chunk, status = probe.load(probe.dump(function(x) return x * 2 end), "b")
expect "42 0" (chunk(21), status)
expect "bytes:1: unexpected symbol near '+' 3" (probe.load("+", nil))
expect "attempt to load a text chunk (mode is 'b') 3" (probe.load("return", "b"))
expect "6" (select(2, probe.loadfile "missing.lua"))

expect "probe.inner ./probe.so" (require "probe.inner")
expect "function true" (type(package.loadlib("./probe.so", "luaopen_probe")), package.loadlib("./probe.so", "*"))
expect "init" (select(3, package.loadlib("./probe.so", "missing")))
expect "open" (select(3, package.loadlib("./missing.so", "missing")))
assert(select(2, pcall(require, "probe.missing")):find "no module 'probe.missing' in file './probe.so'")
