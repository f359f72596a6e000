-- Handlers that fail while a stack overflow unwinds, and handlers that start the trouble again.
local function overflows(f) return select(2, pcall(f)):match("stack overflow") end

local opened, closed = 0, 0
local failing = { __close = function() closed = closed + 1 error("closing", 0) end }
local function descend(depth)
  local _ <close> = setmetatable({}, failing)
  opened = opened + 1
  if depth > 0 then descend(depth - 1) end
end
print(xpcall(descend, string.upper, 100000))
print(opened, closed)

local endless = {}
function endless.__close()
  local _ <close> = setmetatable({}, endless)
  error("again")
end
print(overflows(endless.__close))

local finalized = { __gc = function() local _ = {} end }
local function litter()
  setmetatable({}, finalized)
  return litter() + 1
end
print(overflows(litter))
