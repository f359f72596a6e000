-- Builds and walks many short-lived trees beside one that lasts.
local function build(depth)
  if depth == 0 then return {} end
  return { build(depth - 1), build(depth - 1) }
end

local function count(tree)
  if not tree[1] then return 1 end
  return 1 + count(tree[1]) + count(tree[2])
end

local DEPTH = 15
print(count(build(DEPTH + 1)))
local lasting = build(DEPTH)
for depth = 4, DEPTH, 4 do
  local nodes = 0
  for _ = 1, 2 ^ (DEPTH - depth + 4) do nodes = nodes + count(build(depth)) end
  print(depth, nodes)
end
print(count(lasting))
