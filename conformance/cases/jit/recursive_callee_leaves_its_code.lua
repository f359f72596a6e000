-- A loop must see what its recursive call has changed by a way that the compiled code does not have.
local source = [[
  local function walk(state, depth, trouble)
    if depth == state.trigger then trouble(state) return end
    for i = 1, math.min(depth, state.width) do
      state.sum = (state.sum * 5 + state.weights[i] + depth) % 1000003
      walk(state, depth - 1, trouble)
      state.sum = (state.sum * 3 + state.weights[i] + #state.weights) % 1000003
    end
    return depth, state.sum
  end
  return walk
]]

local function warm()
  local walk, state = load(source)(), { sum = 0, weights = { 1, 2, 3 }, width = 3, trigger = -1 }
  walk(state, 8)
  state.width = 1
  return walk, state
end

local troubles = {
  function(state) state.weights = { 7, 8, 9, 10 } collectgarbage() end,
  function(state) for i = 1, 300 do state.weights[i] = -i end end,
  function(state) state.weights = { 0.5 } end,
  function(state) state.weights = setmetatable({}, { __index = function(_, i) return -i end }) end,
  function(state) for i = 1, 40 do state["field" .. i] = i end state.weights = { 4, 5, 6 } end,
  function() coroutine.yield() end,
}
for _, trouble in ipairs(troubles) do
  local walk, state = warm()
  state.trigger = 0
  local resume = coroutine.wrap(function() print(walk(state, 12, trouble)) return true end)
  while not resume() do state.weights = { state.sum % 7, 1, 2 } end
end

-- The stack grows under the waiting frames.
local walk, state = warm()
for _, depth in ipairs({ 30, 300, 30000, 30000 }) do print(walk(state, depth)) end
