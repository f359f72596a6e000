-- A table that a chunk fills with functions is still a table like any other.
local M = { count = 0 }
function M.step(x) return x + 1 end
function M.twice(x) return M.step(M.step(x)) end
function M:bump() self.count = self.count + 1 end
local function run(module, key)
  local x = 0
  for _ = 1, 3000 do
    x = module.twice(x) + (module[key] or 0)
    module:bump()
  end
  return x, module.count
end
print(run(M, "extra"))
M.extra = 1
function M.step(x) return x + 2 end
print(run(M, "extra"))
local child = setmetatable({}, { __index = M })
local function dispatch(name) return child[name .. "p"](1) end
for _ = 1, 3000 do dispatch("ste") end
rawset(M, "step", math.abs)
print(dispatch("ste"), run(child, "none"))
child.step = tostring
print(dispatch("ste"))
child.step, M.step = nil, nil
print(pcall(dispatch, "ste"))
