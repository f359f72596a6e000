-- An error from deep in inlined calls has the right position and levels, and keeps the effects before it.
local state = { steps = 0 }
local function inner(x, level)
  state.steps = state.steps + 1
  if level then error("stop", level) end
  return x + 1
end
local function middle(x, level)
  local guard <close> = setmetatable({}, { __close = function(_, problem) state.problem = problem end })
  return inner(x, level) * 2
end
local function outer(x, level)
  local progress = 0
  local ok, result = pcall(function()
    progress = 1
    local value = middle(x, level)
    progress = 2
    return value
  end)
  return ok, result, progress, state.steps, state.problem
end
for i = 1, 2000 do outer(i) end
for level = 0, 5 do print(outer(1, level)) end
print(outer({}))
print(outer(1))
