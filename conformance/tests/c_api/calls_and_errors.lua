local probe, expect = require "probe", dofile(arg[0]:gsub("[^/]*$", "support/expect.lua", 1))

expect "b c" (probe.call(select, 2, "a", "b", "c"))
expect "false HERE: failed with 7 and x" (pcall(function() probe.fail "x" end))
local object = {}
assert(select(2, pcall(probe.call, probe.call, probe.throw_value, object)) == object)
expect "status 0 context 0 1 2" (probe.xpcall(error, table.unpack, { 1, 2 }))
expect "status 2 context 0 OOPS" (probe.xpcall(string.upper, error, "oops"))

local function recurse() return probe.call(recurse) end
assert(select(2, pcall(recurse)):find "stack overflow")
for _ = 1, 1000 do pcall(probe.call, probe.fail, "again") end

local log
local function guard(name)
  return setmetatable({}, { __close = function(_, err) log = log .. name .. ":" .. tostring(err) .. " " end })
end
log = ""
expect "b:nil " (probe.closing(guard "a", guard "b", function() return log end))
expect "b:nil a:nil " (log)
log = ""
pcall(probe.closing, guard "a", guard "b", function() error("oops", 0) end)
expect "b:nil a:oops " (log)
