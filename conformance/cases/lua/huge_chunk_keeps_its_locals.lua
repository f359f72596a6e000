-- The code for the start of a huge chunk is made before the compiler has seen how the rest uses its locals.
local gap = "\n--" .. string.rep("-", 300000) .. "\nlocal _ = nil\n"
local function run(source) print(assert(load((source:gsub("GAP", gap))))()) end

-- A local that is captured later is fresh on each trip of an earlier goto.
run [[
local readers, n = {}, 0
::again:: n = n + 1
local x = n
::middle:: if readers[n] and n < 3 then goto again end
GAP
if not readers[n] then readers[n] = function() return x end goto middle end
return readers[1](), readers[2](), readers[3]()
]]

-- Earlier code assigns to a local that a later, hot closure reads.
run [[
local scale, total, reader = 0, 0
::again:: scale = scale + 1
GAP
reader = reader or function() return scale end
for _ = 1, 1000 do total = total + reader() end
if scale < 5 then goto again end
return total
]]

-- The receiver of an earlier method call is read before a later handler assigns to it.
run [[
local object, result
::again:: if object then result = object:name() end
GAP
if result then return result end
object = setmetatable({ id = "first" }, { __index = function()
  object = { id = "second" }
  return function(self) return self.id end
end })
goto again
]]

-- Constants, variables to close and errors work across the gap.
run [[
local k <const> = 7
local log <close> = setmetatable({}, { __close = function() print "closed" end })
GAP GAP
return k, debug.getinfo(1, "l").currentline
]]
print(load("goto nowhere" .. gap .. gap, "=source"))
print(load("local a = 1" .. gap .. "a = = 2", "=source"))
