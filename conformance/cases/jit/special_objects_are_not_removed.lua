-- A table that goes nowhere is still finalized and closed, and a hot frame keeps its locals alive.
local finalized, closed = 0, 0
local Tracked = { __gc = function() finalized = finalized + 1 end, __close = function(t) closed = closed + t.n end }
local weak = setmetatable({}, { __mode = "v" })
local function work(i)
  local unused <close> = setmetatable({ n = 1 }, Tracked)
  local held = {}
  weak[1] = held
  if i % 500 == 0 then collectgarbage() end
  return weak[1] == held
end
local alive = 0
for i = 1, 2000 do alive = alive + (work(i) and 1 or 0) end
collectgarbage()
collectgarbage()
print(finalized, closed, alive, weak[1])
