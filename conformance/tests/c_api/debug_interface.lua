local probe, expect = require "probe", dofile(arg[0]:gsub("[^/]*$", "support/expect.lua", 1))

local subject = load([[
  local probe = ...
  local function subject(first, second)
    local place, value, name = probe.caller()
    return place, value, name, first
  end
  return function() return table.pack(subject "original") end]], "@source")(probe)
expect "upvalue subject Lua @source source:3 2 original first changed" (table.unpack(subject()))

local lines = {}
function note_line(place) lines[#lines + 1] = place end
expect "true" (probe.trace_lines(load("local x = 1\nx = x + 1\nreturn x", "=traced")))
expect "traced:1 traced:2 traced:3" (table.unpack(lines))

local sum = coroutine.create(function()
  local total = 0
  for i = 1, 1000 do total = total + i end
  return total
end)
probe.time_slice(sum)
local slices, total = 0, nil
while not total do slices, total = slices + 1, select(2, assert(coroutine.resume(sum))) end
expect "500500 true" (total, slices > 10)
