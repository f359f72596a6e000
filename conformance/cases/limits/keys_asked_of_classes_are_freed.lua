-- Globals and classes keep no name that was only looked up in them, or that they held for a while.
local function stays_small(name, step)
  collectgarbage()
  local before = collectgarbage("count")
  for i = 1, 20000 do step(name .. i) end
  collectgarbage()
  collectgarbage()
  print(name, collectgarbage("count") - before < 400)
end

local function answer() return 42 end
local class = {}
local object = setmetatable({}, { __index = class })
stays_small("callback", function(key)
  for _ = 1, 3 do
    class[key] = answer
    assert(object[key]() == 42)
    class[key] = nil
    assert(object[key] == nil)
  end
end)

stays_small("parent", function(key)
  setmetatable(class, { __index = { [key] = answer } })
  assert(object[key]() == 42)
end)

stays_small("global", function(key) load("for _ = 1, 3 do assert(" .. key .. " == nil) end")() end)
