-- Private data under weak keys, and a cache with weak values.
local private = setmetatable({}, { __mode = "k" })
local cache = setmetatable({}, { __mode = "v" })

local function colour(code)
  local found = cache[code]
  if not found then
    found = { red = code % 256, code = code }
    cache[code] = found
  end
  return found
end

local kept, total = {}, 0
local N = 1000000
for i = 1, N do
  local widget = {}
  private[widget] = { colour = colour(i * 7 % 20000) }
  kept[i % 2000 + 1] = widget
  total = total + private[widget].colour.red
end
print(total)
