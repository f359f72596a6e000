-- Steps alone free what has died, however much else is alive.
-- skip: gc-stress
local live = {}
for i = 1, 200000 do live[i] = { i } end
collectgarbage()
local weak = setmetatable({ {} }, { __mode = "v" })
local steps = 0
repeat
  collectgarbage("step")
  steps = steps + 1
until not weak[1] or steps == 1e6
print(weak[1], #live)
