-- A recursive call whose base case is inlined must do what precedes the test once, whichever way the test goes.
local reads, mode = 0, "plain"
local Node = {}
function Node.__index(node, key)
  if mode == "count" then reads = reads + 1 end
  if mode == "search" then
    for _, name in ipairs({ "a", "left" }) do
      if name == key then return rawget(node, "hidden") end
    end
  end
  return rawget(node, "hidden")
end

local function grow(depth)
  if depth == 0 then return setmetatable({}, Node) end
  return setmetatable({ hidden = grow(depth - 1), right = grow(depth - 1) }, Node)
end

local walkers = [[
  local function size(node)
    if not node.left then return 1 end
    return size(node.hidden) + size(node.right) + 1
  end
  local function shape(value, seen)
    if type(value) ~= "table" then return value, seen end
    return { shape(rawget(value, "right"), { seen }) }, (shape(rawget(value, "hidden"), seen))
  end
  return size, shape
]]
for _, name in ipairs({ "plain", "count", "search" }) do
  mode = name
  local size, shape = load(walkers)()
  local tree, total = grow(5), 0
  for _ = 1, 300 do total = total + size(tree) + #shape(tree, 1) end
  print(name, total, reads)
  print(pcall(size, { left = 1, hidden = tree, right = { left = 1, hidden = 5 } }))
end
