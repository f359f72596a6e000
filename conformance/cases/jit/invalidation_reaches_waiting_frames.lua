-- Frames that wait in a call, or in a suspended coroutine, see a global, method or upvalue that changed meanwhile.
factor = 2
local offset = 1
local Class = { step = function() return 1 end }
local function work(wait)
  local total = 0
  for i = 1, 3000 do
    if i == 2500 then wait() end
    total = total + i * factor + offset + Class.step()
  end
  return total
end
print(work(function() end))
local waiting = coroutine.wrap(work)
waiting(coroutine.yield)
print(work(function() factor = 0.5 end))
print(work(function() offset = 1000 end))
print(work(function() print(work(function() Class.step = function() return -7 end end)) end))
print(waiting())
