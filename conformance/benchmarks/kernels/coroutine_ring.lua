-- Passes a token round a ring of coroutines.
local function member(id)
  return coroutine.create(function(token)
    while true do token = coroutine.yield((token + id) % 1000003) end
  end)
end

local ring = {}
for id = 1, 503 do ring[id] = member(id) end
local token = 0
local N = 15000
for _ = 1, N do
  for i = 1, #ring do
    local _, passed = coroutine.resume(ring[i], token)
    token = passed
  end
end
print(token)
