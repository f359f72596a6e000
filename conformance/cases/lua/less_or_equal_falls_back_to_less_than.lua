-- Without __le, a <= b is not (b < a). The handler is named after the operator, and may yield.
local Box, name = {}
local function box(n) return setmetatable({ n = n }, Box) end
local function size(v) return type(v) == "table" and v.n or v end
function Box.__lt(a, b)
  if size(a) == 0 then name = coroutine.yield(debug.getinfo(1, "n").name) end
  return size(a) < size(b)
end

local pivot, below, above = box(1000), 0, 0
for n = 1, 3000 do
  if box(n) <= pivot then below = below + 1 end
  if n >= pivot then above = above + 1 end
end
print(below, above)

local compare = coroutine.wrap(function() return pivot <= box(0) end)
print(compare(), compare("resumed"), name)

function Box.__le() return "own" end
print(pivot <= box(1))
