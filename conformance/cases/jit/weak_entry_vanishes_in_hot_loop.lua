-- A loop that waits for the collector by making unused garbage sees the weak entry go, and the finalizer run.
local weak = setmetatable({}, { __mode = "v" })
local function wait()
  local done = false
  weak[1] = {}
  setmetatable({}, { __gc = function() done = true end })
  while weak[1] do local _ = {} end
  local text = "a string that is too long to be interned, "
  local i = 0
  repeat i = i + 1; local _ = text .. i until done
  return done
end
for _ = 1, 5 do print(wait()) end
