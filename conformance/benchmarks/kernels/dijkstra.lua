-- Shortest paths in a random graph, with a binary heap.
local Heap = {}
function Heap.new() return setmetatable({ items = {}, size = 0 }, { __index = Heap }) end

function Heap:push(item)
  self.size = self.size + 1
  local items, i = self.items, self.size
  while i > 1 do
    local parent = math.floor(i / 2)
    if items[parent].cost <= item.cost then break end
    items[i], i = items[parent], parent
  end
  items[i] = item
end

function Heap:pop()
  local items = self.items
  local top, last = items[1], items[self.size]
  items[self.size], self.size = nil, self.size - 1
  local i = 1
  while 2 * i <= self.size do
    local child = 2 * i
    if child < self.size and items[child + 1].cost < items[child].cost then child = child + 1 end
    if last.cost <= items[child].cost then break end
    items[i], i = items[child], child
  end
  if self.size > 0 then items[i] = last end
  return top
end

local NODES, seed, edges = 5000, 5, {}
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end
for node = 1, NODES do
  edges[node] = {}
  for _ = 1, 6 do table.insert(edges[node], { to = random(NODES), length = random(100) }) end
end

local function total_distance(source)
  local distances, heap, total = { [source] = 0 }, Heap.new(), 0
  heap:push { node = source, cost = 0 }
  while heap.size > 0 do
    local next_up = heap:pop()
    if next_up.cost == distances[next_up.node] then
      total = total + next_up.cost
      for _, edge in ipairs(edges[next_up.node]) do
        local cost = next_up.cost + edge.length
        if cost < (distances[edge.to] or math.huge) then
          distances[edge.to] = cost
          heap:push { node = edge.to, cost = cost }
        end
      end
    end
  end
  return total
end

local total = 0
local N = 60
for source = 1, N do total = total + total_distance(source) end
print(total)
