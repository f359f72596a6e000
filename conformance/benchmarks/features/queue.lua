-- A queue whose indices climb for ever, and a cache that evicts its oldest entry.
local Queue = {}
Queue.__index = Queue
function Queue.new() return setmetatable({ first = 1, last = 0 }, Queue) end
function Queue:size() return self.last - self.first + 1 end
function Queue:push(value)
  self.last = self.last + 1
  self[self.last] = value
end
function Queue:pop()
  local value = self[self.first]
  self[self.first], self.first = nil, self.first + 1
  return value
end

local order, cached, hits, seed = Queue.new(), {}, 0, 1
local N = 4000000
for _ = 1, N do
  seed = seed * 16807 % 2147483647
  local key = seed % 5000 * 3
  if cached[key] then
    hits = hits + 1
  else
    cached[key] = true
    order:push(key)
    if order:size() > 700 then cached[order:pop()] = nil end
  end
end
print(hits)
